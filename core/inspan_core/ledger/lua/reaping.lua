-- What happens when a deadline passes: of a lease, of a question, or of a worker.

local MOST_CRASHES = 4
local GRACE_MS = 3000

local function reap_attempt(run, id)
  local ws = read(ws_key(run, id), 'stop', 'stop_code', 'worker', 'steered')
  if ws.stop then return end_stopped(run, id, ws) end
  local reason = because('worker_lost', 'its worker ' .. ws.worker .. ' was lost')
  incident(run, id, reason)
  if ws.steered then write(ws_key(run, id), {steered = false, finished = false}) end
  if call('HINCRBY', ws_key(run, id), 'crashes', 1) < MOST_CRASHES then return move(run, id, 'ready', reason) end
  local text = MOST_CRASHES .. ' workers were lost while they ran it, so it may be what kills them'
  fail(run, id, because('kills_workers', text))
end

local function reap_landing(run, branch)
  revoke(run, 'branch', branch)
  local was_alone = batch_size(run, branch) == 1
  local crashes = call('HINCRBY', branch_key(run, branch), 'crashes', 1)
  local first = first_of(branch_key(run, branch, 'waiting'))
  if not first or not was_alone or crashes < 2 * MOST_CRASHES then return end
  write(branch_key(run, branch), {crashes = false})
  fail(run, first, because('kills_workers', crashes .. ' workers in a row were lost while landing it'))
end

local REAPERS = {ws = reap_attempt, trial = reap_trial, branch = reap_landing}

local function forget_worker(worker)
  call('HDEL', key('workers'), worker)
  call('ZREM', key('workers', 'alive'), worker)
  call('SREM', key('workers', 'draining'), worker)
  call('HDEL', key('workers', 'slots'), worker)
  for _, payer in ipairs(call('HVALS', key('payers', worker))) do lift_pause(string.match(payer, '%S+') .. '@' .. worker) end
  call('DEL', key('payers', worker))
end

local function reap_lease(name)
  local run, kind, id = string.match(name, '(%S+) (%S+) (%S+)')
  if call('ZSCORE', key('leases'), name) then REAPERS[kind](run, id) end -- a run that has ended takes its trials along
  conclude(run)
end

-- For a worker that is known to be dead, there is no deadline to wait for.
operation('bury', 'worker', function(args)
  for _, name in ipairs(call('ZRANGE', key('leases'), 0, -1)) do
    if get(run_key(string.match(name, '(%S+) (%S+) (%S+)')), 'worker') == args.worker then reap_lease(name) end
  end
  forget_worker(args.worker)
end)

local function reap(lease_ms)
  -- After a gap with no heartbeat at all (Redis was down, or the laptop slept), the living get a moment to renew.
  local grace_ms = math.min(GRACE_MS, lease_ms / 2)
  if now - number(key('upkeep'), 'ticked') > grace_ms then write(key('upkeep'), {reap_after = now + grace_ms}) end
  write(key('upkeep'), {ticked = now})
  if now < number(key('upkeep'), 'reap_after') then return end

  for _, name in ipairs(due_in(key('leases'))) do reap_lease(name) end
  for _, worker in ipairs(due_in(key('workers', 'alive'))) do forget_worker(worker) end
end

local function lapse_questions()
  for _, name in ipairs(due_in(key('questions'))) do
    local run, id = string.match(name, '(%S+) (%S+)')
    local question = get(ws_key(run, id), 'reason')
    local text = 'nobody answered its question'
    incident(run, id, because('question_lapsed', text .. ', so it used its own judgement: ' .. question))
    add_note(run, id, 'You asked: ' .. question .. '\nNobody answered. Use your own judgement, and say what you assumed.')
    move(run, id, 'ready', because('question_lapsed', text))
  end
end
