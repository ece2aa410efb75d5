-- Ready work: which backend it is offered to, and which of it a worker can take.

local UNTIL_A_WORKER_COMES = 1e15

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

local function pause_left(backend) return math.max(0, score_of(key('paused'), backend) - now) end

-- How long a backend keeps work waiting: not at all, until a pause ends, until a worker comes, or for good.
local function delay(run, backend)
  if get(run_key(run), 'refused:' .. backend) then return math.huge end
  local is_served = is_local(run, backend) or score_of(key('served'), backend) >= now
  if not is_served then return UNTIL_A_WORKER_COMES end
  return pause_left(backend)
end

-- The backend with the least delay. A tie goes to the one that has the conversation, then to the first in the list.
local function route(run, ws)
  if not string.find(ws.backends, ' ') then return ws.backends end
  local chosen = ws.conversation_backend
  for backend in words(ws.backends) do
    if not chosen or delay(run, backend) < delay(run, chosen) then chosen = backend end
  end
  return chosen
end

local function offer(run, id, ws, reason)
  local backend = route(run, ws)
  if backend ~= ws.backend then
    write(ws_key(run, id), {backend = backend})
    if delay(run, ws.backend) > 0 then
      incident(run, id, because('failover', 'it moved from ' .. ws.backend .. ' to ' .. backend))
    end
  end
  call('ZADD', key('ready', backend, run), ws.score, id)
  if reason and reason.code == 'needs_newer_worker' then
    call('ZINCRBY', key('ready', backend, run), DECLINED_SCORE, id)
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
