-- Ready work: which backend it is offered to, and which of it a worker can take.

local UNTIL_A_WORKER_COMES = 1e15
local READ_AT_ONCE = 100
local LAST_SCORE = 1e13

-- Work that a worker has declined stands this far behind all other, where only workers that have not will look.
local DECLINED_SCORE = 1e14

local function highest_score_for(worker, run)
  if call('SISMEMBER', run_key(run, 'declined'), worker) == 1 then return DECLINED_SCORE / 2 end
  return '+inf'
end

-- The runs whose work a worker takes: `run`, if it is that run's own.
local function runs_offered(backend, run)
  if run then return {run} end
  return call('SMEMBERS', key('ready', backend))
end

-- The best workstream of a run that a worker can take now.
local function first_ready(run, backend, worker)
  local ready, highest = key('ready', backend, run), highest_score_for(worker, run)
  if not has_pauses() then return call('ZRANGEBYSCORE', ready, '-inf', highest, 'LIMIT', 0, 1)[1] end
  local is_open = {}
  for _, choice in ipairs(choices_of(run)) do is_open[choice] = not holds_up(pause_of(worker, backend, choice)) or nil end
  if not next(is_open) then return nil end
  for offset = 0, call('ZCARD', ready) - 1, READ_AT_ONCE do
    for _, id in ipairs(call('ZRANGEBYSCORE', ready, '-inf', highest, 'LIMIT', offset, READ_AT_ONCE)) do
      if is_open[get(ws_key(run, id), 'choice') or ''] then return id end
    end
  end
end

-- How long a backend keeps such work waiting: not at all, until a pause ends, until a worker comes, or for good.
local function delay(run, backend, choice)
  local is_served = is_local(run, backend) or score_of(key('served'), backend) >= now
  if not is_served then return UNTIL_A_WORKER_COMES end
  local pause = has_pauses() and pause_everywhere(run, backend, choice)
  if not pause then return 0 end
  if pause.is_final then return math.huge end
  if pause.code == 'login_refused' then return UNTIL_A_WORKER_COMES end
  return pause.ends - now
end

local function backends_left(ws)
  local left = {}
  for backend in words(ws.backends) do
    if not has_word(ws.refused_by, backend) then table.insert(left, backend) end
  end
  return left
end

-- The backend with the least delay. A tie goes to the one that has the conversation, then to the first in the list.
local function route(run, ws)
  if not string.find(ws.backends, ' ') then return ws.backends end
  local chosen, least
  for _, backend in ipairs(backends_left(ws)) do
    local its = delay(run, backend, ws.choice)
    if not chosen or its < least or (its == least and backend == ws.conversation_backend) then
      chosen, least = backend, its
    end
  end
  return chosen
end

local function offer(run, id, ws, reason)
  local backend = route(run, ws)
  if backend ~= ws.backend then
    write(ws_key(run, id), {backend = backend})
    if ws.refused_by or delay(run, ws.backend, ws.choice) > 0 then
      incident(run, id, because('failover', 'it moved from ' .. ws.backend .. ' to ' .. backend))
    end
  end
  call('ZADD', key('ready', backend, run), ws.score, id)
  if reason and reason.code == 'needs_newer_worker' then
    call('ZINCRBY', key('ready', backend, run), DECLINED_SCORE, id)
  end
  if reason and reason.code == 'outage' then -- its own request may be the cause, so other work tries first
    call('ZADD', key('ready', backend, run), string.format('%.0f', LAST_SCORE + now), id)
  end
  tally(backend, 'ready', 1)
  if is_local(run, backend) then
    wake(queue_of(backend, run), 1)
  else
    call('SADD', key('ready', backend), run)
    wake(backend, 1)
  end
end

local function withdraw(run, id, backend)
  call('ZREM', key('ready', backend, run), id)
  tally(backend, 'ready', -1)
  if not exists(key('ready', backend, run)) then call('SREM', key('ready', backend), run) end
end
