-- What operators see: each backend's tally and cap, and the marks on events from which history.py tells the attempts.

local function tally(backend, what, amount) call('HINCRBY', key('tally'), backend .. ' ' .. what, amount) end
local function tally_float(backend, what, amount) call('HINCRBYFLOAT', key('tally'), backend .. ' ' .. what, amount) end

-- Count a duration in bucket N of a histogram, which has what took up to 2^N seconds.
local function observe(backend, what, since)
  local seconds = math.max(0, now - (tonumber(since) or now)) / 1000
  local bucket = math.ceil(math.log(math.max(seconds, 1)) / math.log(2))
  tally(backend, what .. ':' .. bucket, 1)
  tally_float(backend, what .. '_s', seconds)
end

-- How many more attempts a backend's cap lets start.
local function headroom(backend)
  local cap = tonumber(get(key('caps'), backend))
  if not cap then return math.huge end
  return cap - number(key('tally'), backend .. ' running')
end

local function attempt_mark(run, id, backend, outcome)
  local mark = read(ws_key(run, id), 'starts', 'worker', 'cost', 'unpriced', 'tokens')
  mark.backend, mark.outcome = backend, outcome
  return cjson.encode(mark)
end

local function count_start(run, id, ws)
  tally(ws.backend, 'running', 1)
  observe(ws.backend, 'wait', ws.moved)
  return attempt_mark(run, id, ws.backend)
end

local function count_end(run, id, ws, state)
  local outcome = ws.ending or 'lost'
  if state == 'cancelled' or state == 'dropped' then outcome = 'cancelled' end
  tally(ws.backend, 'running', -1)
  tally(ws.backend, 'outcome:' .. outcome, 1)
  observe(ws.backend, 'run', ws.moved)
  -- While the cap was reached, wake-ups were answered with nothing.
  if headroom(ws.backend) == 1 and exists(key('ready', ws.backend)) then wake(ws.backend, 1) end
  return attempt_mark(run, id, ws.backend, outcome)
end

-- With no `attempts`, the cap is lifted. Work that a higher cap lets start is woken by the next heartbeat.
operation('cap', 'backend attempts?', function(args)
  write(key('caps'), {[args.backend] = args.attempts or false})
end)
