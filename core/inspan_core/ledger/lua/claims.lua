-- Giving a worker the best ready workstream.

local SAVED_WITH_WORK = set_of({'saved:masked', 'saved:rules'})

local function outranks(one, other)
  if one.priority ~= other.priority then return one.priority > other.priority end
  if one.running ~= other.running then return one.running < other.running end
  return one.claimed < other.claimed
end

-- Each run offers its best workstream. The highest priority wins, then the run with the fewest running, then the run
-- that has waited longest.
local function best(backend, worker, runs)
  local chosen
  for _, run in ipairs(runs) do
    local id = first_ready(run, backend, worker)
    if id then
      local offered = {
        run = run,
        id = id,
        priority = number(ws_key(run, id), 'priority'),
        running = count(run, 'running'),
        claimed = number(run_key(run), 'claimed'),
      }
      if not chosen or outranks(offered, chosen) then chosen = offered end
    end
  end
  return chosen
end

local function describe_need(run, id)
  local need = read(ws_key(run, id), 'branch', 'tips', 'commit')
  need.id = id
  if need.branch then need.source = cjson.decode(get(branch_key(run, need.branch), 'branch')).source.key end
  return need
end

local function describe_claim(run, id)
  local ws = read(
    ws_key(run, id), 'spec', 'starts', 'branch', 'needs', 'feedback', 'note', 'work', 'start', 'parents', 'conversation',
    'conversation_backend', 'budget', 'finished', 'rate_limits', 'work_notes', 'worker', 'backend', 'choice',
    'commit', 'mends', 'agent', 'rival_of', 'judging', 'told', 'winner')
  if ws.winner and ws.told and not ws.commit then ws.note = ws.note and ws.told .. '\n\n' .. ws.note or ws.told end
  if ws.rival_of then
    for field, value in pairs(read(ws_key(run, ws.rival_of), 'spec', 'needs', 'budget')) do ws[field] = value end
  end
  local whole = read(run_key(run), 'settings', 'budget', 'revision')
  local claim = {run = run, id = id, ws = ws, settings = whole.settings, needs = {}}
  claim.payer = get(key('payers', ws.worker), ws.backend .. ' ' .. (ws.choice or ''))
  claim.revision, claim.has_siblings = whole.revision, call('LLEN', run_key(run, 'ids')) > 1
  claim.has_budget = ws.budget ~= nil or whole.budget ~= nil
  claim.has_dependants = call('HEXISTS', ws_key(run, id), 'dependants') == 1
  if ws.judging then claim.contenders = contests.describe(run, id) end
  for need in words(ws.needs) do table.insert(claim.needs, describe_need(run, need)) end
  if not ws.branch then return claim end
  claim.branch = read(branch_key(run, ws.branch), 'branch', 'head', 'red_base')
  claim.is_branch_due = call('ZSCORE', key('branches', 'due'), run .. ' ' .. ws.branch) ~= false
  return claim
end

-- A slot that Celery has not woken takes a wake-up itself, unless one waits in another queue of its worker.
local function take_wakeup(args)
  for _, queue in ipairs(args.other_queues) do
    if exists(key('celery', queue)) then return false end
  end
  return call('RPOP', key('celery', queue_of(args.backend, args.run)))
end

local function may_claim(args)
  if not has_room then return false end
  if args.run and get(run_key(args.run), 'local_worker') ~= args.worker then return false end
  if headroom(args.backend) <= 0 then return false end
  return args.is_woken or take_wakeup(args)
end

-- Fail a workstream that could get nowhere, and return whether it was one.
local function fail_before_start(run, id, pause)
  if pause and pause.is_final then
    fail_as_unfit(run, id, because(pause.code, pause.text))
    return true
  end
  if get(ws_key(run, id), 'finished') then return false end -- its agent is done, and the rest costs nothing
  local reason = overspent(run, id)
  if reason then fail(run, id, reason) end
  return reason ~= nil
end

-- It has a new task, or is opened again after it was done. So a recipe starts over, and no approval holds.
local function forget_saved(run, id)
  for _, field in ipairs(call('HKEYS', ws_key(run, id))) do
    if string.find(field, '^saved:') and not SAVED_WITH_WORK[field] then write(ws_key(run, id), {[field] = false}) end
  end
  write(ws_key(run, id), {anew = false})
end

-- The job may name another by the time of the scorecard.
local function record_model(run, id)
  local ws, model = read(ws_key(run, id), 'choice', 'agent'), ''
  if ws.choice then model = cjson.decode(ws.agent or get(ws_key(run, get(ws_key(run, id), 'rival_of') or id), 'spec')).model end
  write(ws_key(run, id), {model = model or ''})
end

-- `run` is given by that run's own worker. A client that gets no reply sends its call again, so a claim goes by `token`.
operation('claim', 'backend worker lease_ms token is_woken other_queues run?', function(args)
  local run, id = string.match(get(key('tokens'), args.token) or '', '(%S+) (%S+)')
  if run then
    renew({run = run, kind = 'ws', id = id}, args.lease_ms)
    return describe_claim(run, id)
  end

  if not may_claim(args) then return false end
  local chosen = best(args.backend, args.worker, runs_offered(args.backend, args.run))
  if not chosen then return false end
  run, id = chosen.run, chosen.id
  local pause = has_pauses() and pause_of(args.worker, args.backend, get(ws_key(run, id), 'choice'))
  if fail_before_start(run, id, pause) then
    conclude(run)
    return false
  end

  if pause then let_probe(run, id, pause) end
  grant({run = run, kind = 'ws', id = id, token = args.token}, args.worker, args.lease_ms)
  write(key('tokens'), {[args.token] = run .. ' ' .. id})
  if get(ws_key(run, id), 'anew') then forget_saved(run, id) end
  call('HINCRBY', ws_key(run, id), 'starts', 1)
  record_model(run, id)
  move(run, id, 'running')
  call('HSETNX', ws_key(run, id), 'started', now)
  write(run_key(run), {claimed = now})
  return describe_claim(run, id)
end)

-- Give back a claim that has a field which this worker does not know.
leased_operation('decline_claim', 'reason', function(run, id, args)
  call('SADD', run_key(run, 'declined'), get(ws_key(run, id), 'worker'))
  give_back(run, id, args.reason)
end)
