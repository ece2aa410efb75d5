-- The workstreams beside one, for its agent to be told of.

local LOOKED_AT_FOR_EACH = 4

-- Neither a goal's planner and reviewers, nor chores, have a part of the job.
local function has_a_part(id, ws, is_goal)
  if is_goal and (id == 'plan' or string.find(id, '^review%-%d+$')) then return false end
  return not ws.chore and ws.state ~= 'dropped'
end

-- Returns {siblings, has_more, goal?}. The siblings are the `most` that are nearest to `id` in the job, each
-- {id, title, state, place}. The work does not grow with the job, but for finding `id` in its list.
operation('siblings', 'run id most', function(args)
  local run, ids = args.run, run_key(args.run, 'ids')
  local own = get(ws_key(run, args.id), 'rival_of') or args.id
  local is_goal = get(run_key(run), 'runs_last') ~= nil
  local place, reach = call('LPOS', ids, own) or 0, args.most * LOOKED_AT_FOR_EACH
  local first = math.max(place - reach, 0)
  local around = call('LRANGE', ids, first, place + reach)
  local found = {siblings = {}, has_more = call('LLEN', ids) > #around}
  if is_goal then found.goal = cjson.decode(get(ws_key(run, 'plan'), 'spec')).task end
  for distance = 1, #around do
    for _, other in ipairs({place - distance, place + distance}) do
      local id = around[other - first + 1]
      local ws = id and read(ws_key(run, id), 'title', 'state', 'chore')
      if ws and has_a_part(id, ws, is_goal) then
        if #found.siblings == args.most then
          found.has_more = true
          return found
        end
        table.insert(found.siblings, {id = id, title = ws.title, state = ws.state, place = other})
      end
    end
  end
  return found
end)
