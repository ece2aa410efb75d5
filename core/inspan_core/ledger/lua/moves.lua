-- The state machine. Every change of a workstream's state goes through `move`, which keeps the indexes in step.

-- From each state, the states that may follow. docs/architecture.md draws the same.
local LEGAL_MOVES = {
  new = 'waiting ready',
  waiting = 'ready landing done failed skipped cancelled dropped',
  ready = 'waiting ready running failed cancelled dropped',
  running = 'waiting ready asking landing done failed cancelled dropped',
  asking = 'waiting ready failed cancelled dropped',
  landing = 'waiting landing ready done failed cancelled dropped',
  done = 'waiting dropped',
  failed = 'waiting dropped',
  skipped = 'waiting dropped',
  cancelled = 'waiting dropped',
  dropped = 'waiting',
}
local ENDED = {done = true, failed = true, skipped = true, cancelled = true, dropped = true}
local ACTIVE = {ready = true, running = true, asking = true}

-- What the life of a workstream asks of its candidates. contests.lua and the files that it names fill this in.
local contests = {}

local function leave_indexes(run, id, ws, state)
  if ws.state == 'ready' then
    withdraw(run, id, ws.backend)
  elseif ws.state == 'running' then
    revoke(run, 'ws', id)
    if exists(run_key(run, 'gate_slots')) then free_gate_slot(run, 'ws ' .. id) end
  elseif ws.state == 'asking' then
    call('ZREM', key('questions'), run .. ' ' .. id)
  elseif ws.state == 'landing' and state ~= 'landing' then
    call('ZREM', branch_key(run, ws.branch, 'waiting'), id)
    if state ~= 'done' then drop_trials_with(run, ws.branch, id) end
  end
end

-- What a merge queue does next depends on its work, on the repairs that it waits for, and on whether agents are left.
local function tell_branch(run, id, ws, state)
  if state == 'landing' and ws.state == 'landing' then return end
  local makes_way = ENDED[state] or state == 'asking' or state == 'waiting'
  if makes_way then call('HDEL', branch_key(run, ws.branch, 'contested'), id) end
  local has_stopped = ws.state and not ACTIVE[state] or state == 'asking'
  if ws.state == 'landing' or state == 'landing' or (has_stopped and has_work_to_land(run, ws.branch)) then
    alert_branch(run, ws.branch)
  end
end

local function recount(run, ws, state)
  for prefix in words(ws.rival_of and 'n: candidates:' or 'n:') do -- how a candidate has ended is nothing to its run
    if ws.state and not (ws.rival_of and ENDED[ws.state]) then call('HINCRBY', run_key(run), prefix .. ws.state, -1) end
    if not (ws.rival_of and ENDED[state]) then call('HINCRBY', run_key(run), prefix .. state, 1) end
  end
  if not ws.branch then return end
  local change = 0
  if ACTIVE[state] then change = change + 1 end
  if ACTIVE[ws.state] then change = change - 1 end
  call('HINCRBY', branch_key(run, ws.branch), 'active', change)
end

local function move(run, id, state, reason)
  local ws = read(
    ws_key(run, id), 'state', 'backend', 'backends', 'refused_by', 'choice', 'conversation_backend', 'branch', 'score',
    'moved', 'ending', 'rivals', 'rival_of')
  local from = ws.state or 'new'
  if not string.find(LEGAL_MOVES[from], state, 1, true) then
    error(run .. '/' .. id .. ' cannot move from ' .. from .. ' to ' .. state)
  end
  leave_indexes(run, id, ws, state)

  local attempt
  if state == 'running' then attempt = count_start(run, id, ws) end
  if from == 'running' then attempt = count_end(run, id, ws, state) end

  local fields = {state = state, moved = now, reason = false, reason_code = false, ended = false, ending = false}
  if reason then fields.reason, fields.reason_code = reason.text, reason.code end
  if ENDED[state] then fields.ended = now end
  write(ws_key(run, id), fields)
  recount(run, ws, state)
  if ws.branch then tell_branch(run, id, ws, state) end

  if state == 'ready' then offer(run, id, ws, reason) end
  emit(run, {kind = 'state', ws = id, state = state, reason = reason, attempt = attempt})
  if ws.rivals or ws.rival_of then contests.follow_move(run, id, ws, state) end
end

local function reason_of(run, id)
  local ws = read(ws_key(run, id), 'reason', 'reason_code')
  if ws.reason then return because(ws.reason_code, ws.reason) end
end

-- Move ready work to whichever of its backends is now the best.
local function reroute()
  for _, run in ipairs(call('SMEMBERS', key('failover'))) do
    for backend in words(get(run_key(run), 'backends')) do
      local is_delayed = false
      for _, choice in ipairs(choices_of(run)) do is_delayed = is_delayed or delay(run, backend, choice) > 0 end
      for _, id in ipairs(is_delayed and call('ZRANGE', key('ready', backend, run), 0, -1) or {}) do
        local ws = read(ws_key(run, id), 'backends', 'refused_by', 'choice', 'conversation_backend')
        if route(run, ws) ~= backend then move(run, id, 'ready', reason_of(run, id)) end
      end
    end
  end
end
