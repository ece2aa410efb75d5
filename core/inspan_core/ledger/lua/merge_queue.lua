-- The merge queue. Work stays in its list until it lands or is sent back, so a worker that dies meanwhile loses nothing.

local MOST_CONFLICTS = 10
local MOST_IN_BATCH = 200

-- Put finished work in its branch's list `waiting` or `held`.
local function enqueue(run, id, list, reason)
  local ws = read(ws_key(run, id), 'branch', 'backend')
  move(run, id, 'landing', reason)
  call('ZADD', branch_key(run, ws.branch, list), now, id)
  write(branch_key(run, ws.branch), {backend = ws.backend})
  if list == 'held' then next_repair(run, id) end
  alert_branch(run, ws.branch)
end

-- Each lost worker quarters the batch: a smaller one is done before the next fault, and one of one shows who is to blame.
local function batch_size(run, branch)
  return math.max(1, math.floor(MOST_IN_BATCH / 4 ^ number(branch_key(run, branch), 'crashes')))
end

-- What is to be done on a branch now: 'waiting', 'held', 'publish' or nothing.
-- Held work is tried once no agent is left that could turn the branch green.
local function next_step(run, branch)
  if exists(branch_key(run, branch, 'waiting')) then return 'waiting' end
  local stored = read(branch_key(run, branch), 'active', 'publish')
  if exists(branch_key(run, branch, 'held')) then
    if stored.active == '0' then return 'held' end
  elseif stored.publish then
    return 'publish'
  end
end

local function forget_if_idle(run, branch)
  if not next_step(run, branch) and not exists(branch_key(run, branch, 'held')) then
    call('SREM', key('branches'), run .. ' ' .. branch)
  end
end

local function next_ids(run, branch, step)
  return call('ZRANGE', branch_key(run, branch, step), 0, batch_size(run, branch) - 1)
end

-- Take or keep a branch's lease, and return its next batch. With nothing to do, or `is_leaving`, give the lease up.
operation('next_batch', 'lease worker lease_ms is_leaving', function(args)
  local run, branch = args.lease.run, args.lease.id
  local batch = read(branch_key(run, branch), 'token', 'branch', 'head')
  if batch.token and batch.token ~= args.lease.token then return false end
  batch.step = next_step(run, branch)
  if not batch.step or args.is_leaving then
    revoke(run, 'branch', branch)
    forget_if_idle(run, branch)
    return false
  end

  grant(args.lease, args.worker, args.lease_ms)
  batch.settings = get(run_key(run), 'settings')
  batch.gates = call('SMEMBERS', branch_key(run, branch, 'gates'))
  batch.queued = {}
  for index, id in ipairs(next_ids(run, branch, batch.step)) do
    batch.queued[index] = read(ws_key(run, id), 'spec', 'work', 'parents', 'message', 'reason', 'reason_code')
  end
  return batch
end)

-- Give back a batch that has a field which this worker does not know.
leased_operation('decline_batch', 'reason', function(run, branch, args)
  local worker, step = get(branch_key(run, branch), 'worker'), next_step(run, branch)
  call('SADD', run_key(run, 'declined'), worker)
  write(branch_key(run, branch), {['declined:' .. worker] = 1})
  revoke(run, 'branch', branch)
  if step ~= 'waiting' then return end -- held work keeps the reason that it goes back with
  for _, id in ipairs(next_ids(run, branch, step)) do
    write(ws_key(run, id), {reason = args.reason.text, reason_code = args.reason.code})
  end
end)

-- Below, each of `queued` is {id, work}: a workstream, and the commit that it had when its batch was taken.
local function are_still_queued(run, queued)
  for _, entry in ipairs(queued) do
    local ws = read(ws_key(run, entry.id), 'state', 'work')
    if ws.state ~= 'landing' or ws.work ~= entry.work then return false end
  end
  return true
end

-- Returns whether all of them still wait to land.
leased_operation('report_landing', 'queued doing?', function(run, _, args)
  if not are_still_queued(run, args.queued) then return false end
  if not args.doing then return true end
  for _, entry in ipairs(args.queued) do
    write(ws_key(run, entry.id), {doing = args.doing})
    emit(run, {kind = 'note', ws = entry.id, text = args.doing})
  end
end)

-- Move the branch from `old_head` to `head`, on which `gates` passed. Each of `queued` also has the `commit` that it has
-- become, and `is_gated`. There is no `bundle` where `head` is the work itself. Returns false if anything has changed.
leased_operation('land', 'start old_head head gates queued bundle?', function(run, branch, args)
  local head = get(branch_key(run, branch), 'head') or args.start
  if head ~= args.old_head or not are_still_queued(run, args.queued) then return false end
  if args.bundle then set_bundle(run, args.head, args.bundle) end
  write(branch_key(run, branch), {head = args.head, crashes = false})
  for _, gate in ipairs(args.gates) do call('SADD', branch_key(run, branch, 'gates'), gate) end

  for _, entry in ipairs(args.queued) do
    if entry.work ~= args.head then set_bundle(run, entry.work, nil) end
    local landed = {work = false, commit = entry.commit, tips = args.head}
    if entry.is_gated then landed.verified = args.head end
    write(ws_key(run, entry.id), landed)
    complete(run, entry.id)
  end
  for _, id in ipairs(call('ZRANGE', branch_key(run, branch, 'held'), 0, -1)) do enqueue(run, id, 'waiting') end
  conclude(run)
end)

local function send_to_repair(run, branch, id, reason)
  if call('HINCRBY', ws_key(run, id), 'conflicts', 1) >= MOST_CONFLICTS then return fail(run, id, reason) end
  incident(run, id, reason)
  move(run, id, 'waiting', reason)
  call('ZADD', branch_key(run, branch, 'repairs'), now, id)
  next_repair(run, id)
end

-- `outcome` is as in run/outcome.py, and `gate_run` is the {subject, output} of the one that it goes back for.
leased_operation('send_back', 'entry outcome gate_run?', function(run, branch, args)
  if not are_still_queued(run, {args.entry}) then return end
  local id, verdict, reason = args.entry.id, args.outcome.verdict, args.outcome.reason
  write(ws_key(run, id), {feedback = args.outcome.feedback})
  if args.gate_run then
    blame(run, id, get(run_key(run, 'gate_runs', 'clean'), args.gate_run.subject))
    emit(run, {kind = 'output', ws = id, text = args.gate_run.output})
  end
  if verdict == 'hold' then
    enqueue(run, id, 'held', reason)
  elseif verdict == 'again' then
    charge(run, id, reason)
  elseif verdict == 'repair' then
    send_to_repair(run, branch, id, reason)
  elseif verdict == 'unfit' then
    fail_as_unfit(run, id, reason)
  else
    fail(run, id, reason)
  end
  conclude(run)
end)

leased_operation('record_push', 'head delivery', function(run, branch, args)
  write(branch_key(run, branch), {publish = false, published = args.head, delivery = args.delivery})
  conclude(run)
end)
