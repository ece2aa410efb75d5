-- How an operation is declared. ARGV[1] names it, ARGV[2] is its arguments as JSON, and the rest of ARGV is binary.

local called

-- `arguments` lists their names; a ? follows each that may be left out. main.lua refuses a call that differs.
-- A `reason` is {code, text}, and a `lease` is {run, kind, id, token}.
local function operation(name, arguments, body)
  if name == ARGV[1] then called = {arguments = arguments, body = body} end
end

-- Redis refuses a script's writes for want of memory only until its first has gone through. So this probe comes first,
-- and a deletion, which is always allowed, second: work that is running can then be stored, while none starts.
local has_room = true

local function probe_for_room()
  local reply = redis.pcall('HSET', key('upkeep'), 'full', 0)
  has_room = type(reply) ~= 'table'
  if not has_room then
    call('HDEL', key('upkeep'), 'full')
    call('HSET', key('upkeep'), 'full', 1)
  end
end
