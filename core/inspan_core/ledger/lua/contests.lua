-- Contests between a workstream's candidates. Each candidate is a row of its own, which is run like a workstream and is
-- done when its gates are green. The workstream waits for them, is judged if need be, and then takes over the winner's
-- work, conversation and backend. From there on it is like any other, but has the rest of its `ranking` to fall back on.
-- candidates.lua sets them going, and winners.lua decides.

local ROUTE = {'backends', 'choice', 'agent'}

-- The workstreams whose contest may be over. `conclude` looks at them.
local due = {}

local function candidate_id(id, place) return id .. '@' .. place end
local function state_of(run, id) return get(ws_key(run, id), 'state') end

function contests.candidates(run, id)
  local ids = {}
  for place = 1, number(ws_key(run, id), 'rivals') do ids[place] = candidate_id(id, place) end
  return ids
end

local function copy_fields(run, from, to, fields)
  local values = call('HMGET', ws_key(run, from), unpack(fields))
  for index, field in ipairs(fields) do write(ws_key(run, to), {[field] = values[index]}) end
end

local function open_candidates(run, id)
  local found = {}
  for _, candidate in ipairs(contests.candidates(run, id)) do
    if not ENDED[state_of(run, candidate)] then table.insert(found, candidate) end
  end
  return found
end
