-- Trials: each is one commit with the gates that it has to pass. Here they are indexed and dropped. The merge queue
-- plans them (merge_queue.lua), and any worker runs them (gate_runs.lua).

local function trial_key(run, trial) return run_key(run, 'trial', trial) end
local function trials_of(run, branch) return call('ZRANGE', branch_key(run, branch, 'trials'), 0, -1) end

-- Have a worker look at the branch's merge queue.
local function alert_branch(run, branch)
  call('HINCRBY', branch_key(run, branch), 'alerts', 1)
  call('ZADD', key('branches', 'due'), now, run .. ' ' .. branch)
end

local function has_work_to_land(run, branch)
  return exists(branch_key(run, branch, 'waiting')) or get(branch_key(run, branch), 'publish') ~= nil
end

local function has_own_worker(run)
  for backend in words(get(run_key(run), 'backends')) do
    if is_local(run, backend) then return true end
  end
  return false
end

-- Whether a worker lands and gates for a run. `own_run` is given for a run's own worker, which has the submitter's
-- environment, so that no other takes its place.
local function works_for(run, own_run)
  if own_run then return own_run == run end
  return not has_own_worker(run)
end

-- The WorkerInfo of each worker that could gate for a run now.
local function gate_workers(run)
  local found = {}
  for _, name in ipairs(call('ZRANGEBYSCORE', key('workers', 'alive'), now, '+inf')) do
    local info = cjson.decode(get(key('workers'), name))
    local is_open = info.shortage == cjson.null and call('SISMEMBER', key('workers', 'draining'), name) == 0
    if is_open and works_for(run, info.run ~= cjson.null and info.run) then table.insert(found, info) end
  end
  return found
end

local function offer_trials(run)
  if not exists(run_key(run, 'trials', 'waiting')) then return end
  for _, worker in ipairs(gate_workers(run)) do signal(worker.name) end
end

local function queue_trial(run, trial)
  write(trial_key(run, trial), {state = 'waiting', offered = now})
  call('ZADD', run_key(run, 'trials', 'waiting'), get(trial_key(run, trial), 'score'), trial)
  call('SADD', key('gating'), run)
end

-- `holder` is "trial T", or "ws W" for the gate of a workstream that has nothing to land.
local function free_gate_slot(run, holder)
  local was_taken = call('HDEL', run_key(run, 'gate_slots'), holder) == 1
  if was_taken then offer_trials(run) end
  if call('EXISTS', run_key(run, 'gate_slots'), run_key(run, 'trials', 'waiting')) == 0 then
    call('SREM', key('gating'), run)
  end
end

local function delete_trial(run, trial)
  local stored = read(trial_key(run, trial), 'commit', 'has_bundle')
  if stored.has_bundle and call('HINCRBY', run_key(run, 'trials', 'uses'), stored.commit, -1) == 0 then
    call('HDEL', run_key(run, 'trials', 'uses'), stored.commit)
    set_blob(run, run_key(run, 'trials', 'bundles'), stored.commit, nil)
  end
  revoke(run, 'trial', trial)
  call('DEL', trial_key(run, trial))
  free_gate_slot(run, 'trial ' .. trial)
end

-- One that is running keeps its slot until its worker has ended its processes.
local function drop_trial(run, trial)
  local stored = read(trial_key(run, trial), 'branch', 'state', 'worker')
  if not stored.branch then return end
  call('ZREM', branch_key(run, stored.branch, 'trials'), trial)
  call('ZREM', run_key(run, 'trials', 'waiting'), trial)
  if stored.state ~= 'running' then return delete_trial(run, trial) end
  write(trial_key(run, trial), {stop = 'its result is no longer needed'})
  signal(stored.worker)
end

-- A trial says nothing of the work that is left, once some of its work has gone without landing.
local function drop_trials_with(run, branch, id)
  for _, trial in ipairs(trials_of(run, branch)) do
    if has_word(get(trial_key(run, trial), 'works'), id) then drop_trial(run, trial) end
  end
end

-- After a retry or a new plan, what was red may not be so any more.
local function forget_reds(run)
  call('DEL', run_key(run, 'gate_runs', 'red'))
  for branch = 1, branch_count(run) do
    for _, trial in ipairs(trials_of(run, branch)) do
      if get(trial_key(run, trial), 'state') == 'red' then drop_trial(run, trial) end
    end
    write(branch_key(run, branch), {red_base = false, stopped = false})
    if exists(branch_key(run, branch, 'base_gates')) or has_work_to_land(run, branch) then alert_branch(run, branch) end
  end
end

-- At the end of a run. A worker that still has one of its trials hears that the lease is lost.
local function close_merge_queues(run)
  for branch = 1, branch_count(run) do
    for _, trial in ipairs(trials_of(run, branch)) do drop_trial(run, trial) end
    call('ZREM', key('branches', 'due'), run .. ' ' .. branch)
  end
  for _, holder in ipairs(call('HKEYS', run_key(run, 'gate_slots'))) do
    delete_trial(run, string.match(holder, 'trial (%d+)'))
  end
end

local function open_trials(run)
  local trials = call('ZRANGE', run_key(run, 'trials', 'waiting'), 0, -1)
  for _, holder in ipairs(call('HKEYS', run_key(run, 'gate_slots'))) do
    trials[#trials + 1] = string.match(holder, '^trial (%d+)')
  end
  local rows = {}
  for _, trial in ipairs(trials) do
    local row = read(trial_key(run, trial), 'works', 'state', 'worker', 'command', 'careful', 'stop', 'branch', 'tried')
    row.number = trial
    if row.tried and row.state == 'waiting' then row.awaits = get(branch_key(run, row.branch), 'backend') end
    if not row.stop then table.insert(rows, row) end
  end
  return rows
end

-- A machine may lack what the others have. So what fails for such a reason goes on to a worker that has not tried it.
-- Only a worker of the branch's backend is sure to have been set up for the job, so one of those has the last word.
local MOST_WORKERS_TRIED = 3

local function serves_branch(run, branch, worker)
  local info = get(key('workers'), worker)
  if has_own_worker(run) or not info then return true end
  return cjson.decode(info).logins[get(branch_key(run, branch), 'backend')] ~= nil
end

local function has_untried_worker(run, branch, leased)
  if not get(leased, 'tried_by_backend') then return true end
  if number(leased, 'tried') >= MOST_WORKERS_TRIED then return false end
  for _, worker in ipairs(gate_workers(run)) do
    local is_able = not get(branch_key(run, branch), 'declined:' .. worker.name)
    if is_able and not get(leased, 'tried:' .. worker.name) then return true end
  end
  return false
end

-- Returns whether another worker will take it.
local function pass_on(run, branch, leased)
  local worker = get(leased, 'worker')
  if call('HSETNX', leased, 'tried:' .. worker, 1) == 1 then call('HINCRBY', leased, 'tried', 1) end
  if serves_branch(run, branch, worker) then write(leased, {tried_by_backend = 1}) end
  return has_untried_worker(run, branch, leased)
end

local function is_left_to_others(run, branch, leased, worker)
  if get(branch_key(run, branch), 'declined:' .. worker) then return true end
  return get(leased, 'tried:' .. worker) ~= nil and has_untried_worker(run, branch, leased)
end
