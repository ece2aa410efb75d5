-- Running trials, on any worker; and gate runs. All of those are kept, and a trial's can be asked for by their subject:
-- tree, gate and setup.

local MOST_TRIAL_CRASHES = 4
local MOST_TRIAL_EXCUSES = 6
local HEAD_START_MS = 2000

-- Note that the gate run at `place` was red with this workstream's work.
local function blame(run, id, place)
  local blamed = run_key(run, 'gate_runs', 'blamed')
  write(blamed, {[id] = (get(blamed, id) or '') .. ' ' .. place})
end

local function remember_gate_run(run, trial, place, args)
  if args.result == 'green' or not was_crowded(run, trial) then
    write(run_key(run, 'gate_runs', args.result), {[args.subject] = place})
  end
  local times, field = run_key(run, 'gate_runs', 'seconds'), args.result .. ' ' .. args.gate
  if args.seconds and args.seconds >= number(times, field) then write(times, {[field] = args.seconds}) end
end

-- `entry` is JSON: PastGateRun. `token` is its own, so that a repeat of this call adds no second one. A trial also gives
-- `subject`, `gate` and `result`: green or red; and `seconds`, if the gate came to its end.
leased_operation('record_gate_run', 'entry token subject? gate? result? seconds? is_blamed?', function(run, id, args)
  local leased = run_key(run, args.lease.kind, id)
  if get(leased, 'reported') == args.token then return end
  local place = call('RPUSH', run_key(run, 'gate_runs'), args.entry) - 1
  write(leased, {reported = args.token})
  if args.is_blamed then blame(run, id, place) end
  if not args.subject then return end
  write(leased, {place = place})
  remember_gate_run(run, id, place, args)
end)

-- The workers of a branch's backend have its repository and its tools, so they get a head start.
local function is_too_early(run, trial, worker)
  if now - trial.offered >= HEAD_START_MS or serves_branch(run, trial.branch, worker) then return false end
  return score_of(key('served'), get(branch_key(run, trial.branch), 'backend')) >= now
end

-- A run's trials start in order, so that a careful one is not passed for ever.
local function next_trial_of(run, worker)
  for _, trial in ipairs(call('ZRANGE', run_key(run, 'trials', 'waiting'), 0, 9)) do
    local stored = read(trial_key(run, trial), 'branch', 'gate_set', 'careful', 'source', 'offered')
    if not is_left_to_others(run, stored.branch, trial_key(run, trial), worker) then
      return not is_too_early(run, stored, worker) and has_gate_slot(run, stored) and trial
    end
  end
end

-- Returns the run and the trial that a worker should take. The run with the fewest gate runs going comes first.
local function next_trial(worker, own_run)
  local chosen_run, chosen, fewest
  for _, run in ipairs(call('SMEMBERS', key('gating'))) do
    local going = call('HLEN', run_key(run, 'gate_slots'))
    local trial = (not fewest or going < fewest) and works_for(run, own_run) and next_trial_of(run, worker)
    if trial then chosen_run, chosen, fewest = run, trial, going end
  end
  return chosen_run, chosen
end

local function describe_trial(run, trial)
  local stored = read(trial_key(run, trial), 'plan', 'branch')
  local branch = get(branch_key(run, stored.branch), 'branch')
  local settings = get(run_key(run), 'settings')
  return {run = run, trial = trial, plan = stored.plan, number = stored.branch, branch = branch, settings = settings}
end

-- `run` is given by that run's own worker. A client that gets no reply sends its call again, so a claim goes by `token`.
operation('claim_trial', 'worker lease_ms token run?', function(args)
  local run, trial = string.match(get(key('tokens'), args.token) or '', '(%S+) (%S+)')
  if run then return describe_trial(run, trial) end
  run, trial = next_trial(args.worker, args.run)
  if not trial then return false end

  grant({run = run, kind = 'trial', id = trial, token = args.token}, args.worker, args.lease_ms)
  write(key('tokens'), {[args.token] = run .. ' ' .. trial})
  call('ZREM', run_key(run, 'trials', 'waiting'), trial)
  write(trial_key(run, trial), {state = 'running', started = now, command = false})
  write(trial_key(run, trial), {beside_same = false, beside_other = false})
  take_gate_slot(run, 'trial ' .. trial, read(trial_key(run, trial), 'gate_set', 'careful', 'source'))
  return describe_trial(run, trial)
end)

-- `command` is what runs now. Returns {green_s?, red_s?}: the longest runs of `gate`.
leased_operation('report_trial', 'command gate? note? output?', function(run, trial, args)
  write(trial_key(run, trial), {command = args.command})
  local works = get(trial_key(run, trial), 'works')
  if args.output then emit(run, {kind = 'output', text = args.output, trial = trial, works = works}) end
  if args.note then emit(run, {kind = 'note', text = args.note, trial = trial, works = works}) end
  local times, gate = run_key(run, 'gate_runs', 'seconds'), args.gate or ''
  return {green_s = tonumber(get(times, 'green ' .. gate)), red_s = tonumber(get(times, 'red ' .. gate))}
end)

-- With no `state`, it waits for another worker. `failure` is JSON: TrialFailure.
local function end_trial(run, trial, state, failure)
  local stored = read(trial_key(run, trial), 'branch', 'stop', 'works')
  if stored.stop then return delete_trial(run, trial) end
  revoke(run, 'trial', trial)
  if state then
    write(trial_key(run, trial), {state = state, failure = failure, suspects = stored.works})
    alert_branch(run, stored.branch)
  else
    queue_trial(run, trial)
  end
  free_gate_slot(run, 'trial ' .. trial)
end

leased_operation('pass_trial', 'gates_ms', function(run, trial, args)
  local stored = read(trial_key(run, trial), 'branch', 'started', 'gate_set', 'worker')
  note_green(run, stored, args.gates_ms)
  if args.gates_ms > 0 and was_crowded(run, trial) then call('HINCRBY', run_key(run), 'crowded_greens', 1) end
  if args.gates_ms > 0 then write(branch_key(run, stored.branch), {trial_ms = now - stored.started, green_at = now}) end
  end_trial(run, trial, 'green')
end)

-- `may_be_machine` says that another worker might not fail so. `contested_gate` was red with several works in it.
leased_operation('fail_trial', 'failure may_be_machine is_line contested_gate?', function(run, trial, args)
  local leased = trial_key(run, trial)
  if args.may_be_machine and pass_on(run, get(leased, 'branch'), leased) then return end_trial(run, trial) end
  local branch = get(leased, 'branch')
  if args.contested_gate then call('SADD', branch_key(run, branch, 'contested_gates'), args.contested_gate) end
  if not args.is_line and was_crowded(run, trial) then call('HINCRBY', run_key(run), 'crowded_reds', 1) end
  end_trial(run, trial, 'red', args.failure)
end)

-- `fault` is JSON: the TrialFailure that it ends with, if faults of its machines go on.
leased_operation('release_trial', 'fault?', function(run, trial, args)
  local is_last = args.fault and call('HINCRBY', trial_key(run, trial), 'excuses', 1) >= MOST_TRIAL_EXCUSES
  if is_last then return end_trial(run, trial, 'red', args.fault) end
  end_trial(run, trial)
end)

-- Give back a trial that has a field which this worker does not know.
leased_operation('decline_trial', 'reason', function(run, trial)
  local stored = read(trial_key(run, trial), 'branch', 'worker')
  call('SADD', run_key(run, 'declined'), stored.worker)
  write(branch_key(run, stored.branch), {['declined:' .. stored.worker] = 1})
  end_trial(run, trial)
end)

local function reap_trial(run, trial)
  if call('HINCRBY', trial_key(run, trial), 'crashes', 1) < MOST_TRIAL_CRASHES then return end_trial(run, trial) end
  local text = MOST_TRIAL_CRASHES .. ' workers were lost while they ran its gates, so it may be what kills them'
  end_trial(run, trial, 'red', cjson.encode({status = 'fault', code = 'kills_workers', text = text}))
end

-- Returns {ready, running} for each backend. Any worker takes a trial, but an autoscaler has to start one of some kind,
-- so a branch's count for the backend that last brought it work. A merge queue that waits for a worker counts as one.
operation('gate_backlog', '', function()
  local found = {}
  local function add(run, branch, what)
    local backend = get(branch_key(run, branch), 'backend')
    found[backend] = found[backend] or {ready = 0, running = 0}
    found[backend][what] = found[backend][what] + 1
  end
  for _, run in ipairs(call('SMEMBERS', key('gating'))) do
    local room = most_gate_runs(run) - call('HLEN', run_key(run, 'gate_slots'))
    for index, trial in ipairs(call('ZRANGE', run_key(run, 'trials', 'waiting'), 0, -1)) do
      if index <= room then add(run, get(trial_key(run, trial), 'branch'), 'ready') end
    end
    for _, holder in ipairs(call('HKEYS', run_key(run, 'gate_slots'))) do
      local trial = string.match(holder, '^trial (%d+)')
      if trial then add(run, get(trial_key(run, trial), 'branch'), 'running') end
    end
  end
  for _, name in ipairs(due_in(key('branches', 'due'))) do
    local run, branch = string.match(name, '(%S+) (%S+)')
    if has_work_to_land(run, branch) and not get(branch_key(run, branch), 'token') then add(run, branch, 'ready') end
  end
  return found
end)
