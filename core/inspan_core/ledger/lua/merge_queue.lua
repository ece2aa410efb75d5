-- The merge queue. A worker takes a branch's lease only to look at the queue and act on it: trials run under leases of
-- their own. Work stays in the queue until it lands or is sent back, so a worker that dies meanwhile loses nothing.

local MOST_CONFLICTS = 10
local LAST_IN_LINE = 1e9
local BEHIND_ALL_MS = 1e13

local function next_ids(run, branch)
  return call('ZRANGE', branch_key(run, branch, 'waiting'), 0, batch_size(run, branch) - 1)
end

local function has_something_to_do(run, branch)
  if get(run_key(run), 'state') ~= 'running' then return false end
  if has_work_to_land(run, branch) or get(run_key(run), 'only_base') then return true end
  return exists(branch_key(run, branch, 'base_gates')) or get(branch_key(run, branch), 'red_base') ~= nil
end

-- How many trials the branch may have open: what the job and its workers allow, less what its other branches have.
local function slots_for(run, open)
  local slots = 0
  for _, worker in ipairs(gate_workers(run)) do slots = slots + worker.slots end
  local others = call('ZCARD', run_key(run, 'trials', 'waiting')) + call('HLEN', run_key(run, 'gate_slots')) - open
  return math.max(1, math.min(slots, most_gate_runs(run)) - others)
end

local function describe_trials(run, branch)
  local rows, open = {}, 0
  for index, trial in ipairs(trials_of(run, branch)) do
    local row = read(trial_key(run, trial), 'plan', 'works', 'state', 'planned', 'failure', 'place')
    row.number, row.age_ms, row.was_crowded = trial, now - row.planned, was_crowded(run, trial)
    if row.state == 'waiting' or row.state == 'running' then open = open + 1 end
    rows[index] = row
  end
  return rows, open
end

local function waits_for_other_branch(run, branch)
  local waiting = count(run, 'waiting')
  if get(run_key(run), 'runs_last') then waiting = waiting - 1 end
  if waiting <= 0 then return false end
  if count(run, 'ready', 'running', 'asking') > 0 then return true end
  for _, trial in ipairs(open_trials(run)) do
    if trial.branch ~= branch then return true end
  end
  return false
end

local function describe_batch(run, branch)
  local batch = read(
    branch_key(run, branch), 'branch', 'head', 'head_gates', 'alerts', 'active', 'publish', 'trial_ms', 'red_base',
    'began_green', 'stopped')
  batch.green_age_ms = now - number(branch_key(run, branch), 'green_at')
  batch.rejected_signs = cjson.decode(get(branch_key(run, branch), 'rejected_signs') or '{}')
  batch.waits_for_other_branch = batch.red_base ~= nil and waits_for_other_branch(run, branch)
  batch.contested_gates = call('SMEMBERS', branch_key(run, branch, 'contested_gates'))
  batch.run = read(run_key(run), 'settings', 'branches', 'crowded_greens', 'crowded_reds', 'takes_turns', 'only_base')
  batch.gates = call('SMEMBERS', branch_key(run, branch, 'gates'))
  batch.base_gates = call('HVALS', branch_key(run, branch, 'base_gates'))
  batch.flaky_signs = call('SMEMBERS', run_key(run, 'flaky_signs'))
  batch.queued, batch.repairs = {}, {}
  for index, id in ipairs(next_ids(run, branch)) do
    batch.queued[index] = read(
      ws_key(run, id), 'spec', 'work', 'start', 'parents', 'message', 'work_notes', 'reason', 'reason_code', 'queued',
      'mends')
  end
  for index, id in ipairs(call('HKEYS', branch_key(run, branch, 'contested'))) do
    batch.repairs[index] = read(ws_key(run, id), 'queued', 'reason_code')
    batch.repairs[index].id, batch.repairs[index].files = id, get(branch_key(run, branch, 'contested'), id)
  end
  local open
  batch.trials, open = describe_trials(run, branch)
  batch.slots = slots_for(run, open)
  return batch
end

-- Take or keep a branch's lease, and return its merge queue. With nothing new there, or `is_leaving`, give the lease up.
-- `handled` is the count of alerts of the last batch, if that was dealt with; it may want another look in `again_ms`.
operation('next_batch', 'lease worker lease_ms is_leaving handled? again_ms?', function(args)
  local run, branch = args.lease.run, args.lease.id
  local name, due = run .. ' ' .. branch, key('branches', 'due')
  local stored = read(branch_key(run, branch), 'token', 'alerts')
  if stored.token and stored.token ~= args.lease.token then return false end
  if args.handled then write(branch_key(run, branch), {crashes = false}) end

  local is_handled = args.handled and args.handled == tonumber(stored.alerts)
  if is_handled and args.again_ms then
    call('ZADD', due, now + args.again_ms, name)
  elseif is_handled or not has_something_to_do(run, branch) then
    call('ZREM', due, name)
  end
  local is_due = not is_handled and call('ZSCORE', due, name)
  if not is_due or args.is_leaving or is_left_to_others(run, branch, branch_key(run, branch), args.worker) then
    revoke(run, 'branch', branch)
    return false
  end
  grant(args.lease, args.worker, args.lease_ms)
  return describe_batch(run, branch)
end)

-- Give back a batch that has a field which this worker does not know.
leased_operation('decline_batch', 'reason', function(run, branch, args)
  local worker = get(branch_key(run, branch), 'worker')
  call('SADD', run_key(run, 'declined'), worker)
  write(branch_key(run, branch), {['declined:' .. worker] = 1})
  revoke(run, 'branch', branch)
  for _, id in ipairs(next_ids(run, branch)) do
    write(ws_key(run, id), {reason = args.reason.text, reason_code = args.reason.code})
  end
end)

-- For a batch that this worker cannot land. Returns {is_passed_on} if another will try.
leased_operation('pass_batch_on', '', function(run, branch)
  return {is_passed_on = pass_on(run, branch, branch_key(run, branch))}
end)

-- Below, each of `queued` is {id, work}: a workstream, and the commit that it had when its batch was taken.
local function are_still_queued(run, queued)
  for _, entry in ipairs(queued) do
    local ws = read(ws_key(run, entry.id), 'state', 'work')
    if ws.state ~= 'landing' or ws.work ~= entry.work then return false end
  end
  return true
end

local function add_trial(run, branch, new)
  local trial, works = call('HINCRBY', run_key(run), 'trials', 1), {}
  for index, entry in ipairs(new.queued) do works[index] = entry.id end
  local fields = {branch = branch, plan = new.plan, works = table.concat(works, ' '), planned = now, score = trial}
  fields.commit, fields.gate_set, fields.careful = new.commit, new.gate_set, new.is_careful and 1
  fields.source = cjson.decode(get(branch_key(run, branch), 'branch')).source.key
  if new.can_wait then fields.score = LAST_IN_LINE + trial end
  write(trial_key(run, trial), fields)
  if new.bundle then
    write(trial_key(run, trial), {has_bundle = 1})
    set_blob(run, run_key(run, 'trials', 'bundles'), new.commit, new.bundle)
    call('HINCRBY', run_key(run, 'trials', 'uses'), new.commit, 1)
  end
  call('ZADD', branch_key(run, branch, 'trials'), trial, trial)
  queue_trial(run, trial)
end

-- `trial` is {queued, plan, commit, gate_set, is_careful, can_wait, bundle?}. `token` is this call's own.
leased_operation('add_trial', 'trial token', function(run, branch, args)
  if get(branch_key(run, branch), 'reported') == args.token then return end
  write(branch_key(run, branch), {reported = args.token})
  if get(run_key(run), 'state') ~= 'running' or not are_still_queued(run, args.trial.queued) then return end
  add_trial(run, branch, args.trial)
  offer_trials(run)
end)

leased_operation('drop_trials', 'trials', function(run, _, args)
  for _, trial in ipairs(args.trials) do drop_trial(run, trial) end
end)

-- Each of `queued` also has the `reason` that it waits for, or none. Held work makes way, or it could fill each batch.
leased_operation('explain_waits', 'queued', function(run, branch, args)
  for _, entry in ipairs(args.queued) do
    if are_still_queued(run, {entry}) then
      move(run, entry.id, 'landing', entry.reason)
      local place = score_of(branch_key(run, branch, 'waiting'), entry.id) % BEHIND_ALL_MS
      if entry.reason and entry.reason.code == 'gate_red_on_base' then place = place + BEHIND_ALL_MS end
      call('ZADD', branch_key(run, branch, 'waiting'), string.format('%.0f', place), entry.id)
    end
  end
end)

-- `flake` is {trial, reason, output}: a red trial whose work has now landed.
local function record_flake(run, flake)
  local stored = read(trial_key(run, flake.trial), 'suspects', 'place', 'failure')
  if not stored.place then return end
  call('SADD', run_key(run, 'flaky_signs'), cjson.decode(stored.failure).sign)
  emit(run, {kind = 'output', text = flake.output, trial = flake.trial, works = stored.suspects})
  for id in words(stored.suspects) do
    incident(run, id, flake.reason)
    blame(run, id, stored.place)
  end
end

local function take_out_of_trials(run, branch, landed)
  for _, trial in ipairs(trials_of(run, branch)) do
    local before, left = get(trial_key(run, trial), 'works'), {}
    for id in words(before) do
      if not landed[id] then table.insert(left, id) end
    end
    if #left == 0 and before ~= '' then drop_trial(run, trial) end
    if #left > 0 then write(trial_key(run, trial), {works = table.concat(left, ' ')}) end
  end
end

-- Return the JSON of a list that has the items of two.
local function joined(one, other)
  if not one or one == '[]' then return other end
  if not other or other == '[]' then return one end
  return string.sub(one, 1, -2) .. ', ' .. string.sub(other, 2)
end

local function record_landing(run, entry, head)
  local ws = read(ws_key(run, entry.id), 'commit', 'commits', 'landed_checks', 'saved:changed_checks', 'merged_by_rule')
  if entry.work ~= head then let_go_of_work(run, entry.work) end
  local fields = {work = false, commit = entry.commit, tips = head, verified = entry.is_gated and head}
  fields.merged_by_rule = joined(ws.merged_by_rule, entry.by_rule)
  fields.landed_checks, fields['saved:changed_checks'] = joined(ws.landed_checks, ws['saved:changed_checks']), false
  local earlier = ws.commits or ws.commit
  if not entry.is_commit then
    fields.commits = earlier or ''
  elseif earlier then
    fields.commits = earlier .. ' ' .. entry.commit
  end
  write(ws_key(run, entry.id), fields)
end

-- Move the branch from `old_head` to `head`, on which `gates` passed. Each of `queued` also has the `commit` that it has
-- become, whether that `is_commit` of its own, `is_gated`, and the files `by_rule`. There is no `bundle` where `head` is the work itself.
-- Returns false if anything has changed.
leased_operation('land', 'start old_head head gates queued flakes bundle?', function(run, branch, args)
  local head = get(branch_key(run, branch), 'head') or args.start
  if head ~= args.old_head or not are_still_queued(run, args.queued) then return false end
  if args.bundle then set_bundle(run, args.head, args.bundle) end
  write(branch_key(run, branch), {head = args.head, head_gates = cjson.encode(args.gates), crashes = false})
  for _, gate in ipairs(args.gates) do
    call('SADD', branch_key(run, branch, 'gates'), gate)
    call('HDEL', branch_key(run, branch, 'base_gates'), 'gate:' .. gate)
  end
  for _, flake in ipairs(args.flakes) do record_flake(run, flake) end

  local landed = {}
  for _, entry in ipairs(args.queued) do landed[entry.id] = true end
  take_out_of_trials(run, branch, landed)
  for _, entry in ipairs(args.queued) do
    record_landing(run, entry, args.head)
    complete(run, entry.id)
  end
  conclude(run)
end)

-- `files` is JSON: those in conflict. Newer work that changes them waits until this has landed.
local function send_to_repair(run, branch, id, reason, files)
  if call('HINCRBY', ws_key(run, id), 'conflicts', 1) >= MOST_CONFLICTS then return fail(run, id, reason) end
  incident(run, id, reason)
  write(branch_key(run, branch, 'contested'), {[id] = files})
  move(run, id, 'ready', reason)
end

-- `outcome` is as in run/outcome.py, and `gate_run` is the {place, output, sign} of the one that it goes back for.
leased_operation('send_back', 'entry outcome gate_run? files?', function(run, branch, args)
  if not are_still_queued(run, {args.entry}) then return end
  local id, verdict, reason = args.entry.id, args.outcome.verdict, args.outcome.reason
  write(ws_key(run, id), {feedback = args.outcome.feedback})
  if not args.outcome.work_stands then write(ws_key(run, id), {accepted = false}) end
  if args.gate_run then
    blame(run, id, args.gate_run.place)
    local signs = cjson.decode(get(branch_key(run, branch), 'rejected_signs') or '{}')
    signs[args.gate_run.sign] = id
    write(branch_key(run, branch), {rejected_signs = cjson.encode(signs)})
    emit(run, {kind = 'output', ws = id, text = args.gate_run.output})
  end
  if verdict == 'again' then
    charge(run, id, reason)
  elseif verdict == 'repair' then
    send_to_repair(run, branch, id, reason, args.files)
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
