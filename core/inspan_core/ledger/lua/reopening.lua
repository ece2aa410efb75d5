-- Setting workstreams going again, whatever state they are in. Each is opened, and then all of them are settled.

local NOT_DONE = {failed = true, skipped = true, cancelled = true}
local RUNS_LAST = because('runs_last', 'it runs when all the others have ended')
local UNTIL_SETTLED = 1000000000

-- `ids` are those that now wait to be settled. `count` includes those that were running, and `has_moved` any other move.
local function new_opening(run) return {run = run, ids = {}, seen = {}, count = 0, has_moved = false} end

local function include(opening, id)
  if opening.seen[id] then return end
  opening.seen[id], opening.has_moved = true, true
  table.insert(opening.ids, id)
end

-- One that is running starts again when its attempt has saved its work, also where it was about to be stopped for good.
local function open(opening, id, reason)
  local run = opening.run
  if opening.seen[id] then return end
  opening.count = opening.count + 1
  write(ws_key(run, id), {charged = 0, crashes = 0, conflicts = 0, rate_limits = 0, unfit = false, refused_by = false})
  write(ws_key(run, id), {excuses = false})
  local state = get(ws_key(run, id), 'state')
  if state == 'running' then
    opening.seen[id] = true
    return interrupt(run, id, {steered = 1, stop = false, stop_code = false, reason = false, reason_code = false})
  end
  write(ws_key(run, id), {after = false, unmet = UNTIL_SETTLED, reopened = get(ws_key(run, id), 'rivals') and 1})
  if id == get(run_key(run), 'runs_last') then reason = RUNS_LAST end
  if state ~= 'waiting' then move(run, id, 'waiting', reason) end
  include(opening, id)
end

-- Return those of `ids` that are in one of `states`, and so on along their `links`, which are fields.
local function follow_links(run, ids, links, states)
  local found, seen = {}, {}
  while #ids > 0 do
    local id = table.remove(ids)
    local ws = read(ws_key(run, id), 'state', unpack(links))
    if states[ws.state] and not seen[id] then
      seen[id] = true
      table.insert(found, id)
      for _, link in ipairs(links) do
        for linked in words(ws[link]) do table.insert(ids, linked) end
      end
    end
  end
  return found
end

local function linked_to(run, ids, field)
  local found = {}
  for _, id in ipairs(ids) do
    for linked in words(get(ws_key(run, id), field)) do table.insert(found, linked) end
  end
  return found
end

-- A workstream brings along what it needs, and what was skipped for want of it.
local function open_with_links(opening, named)
  local run, ids = opening.run, {}
  for index, id in ipairs(named) do ids[index] = id end
  for _, need in ipairs(follow_links(run, linked_to(run, ids, 'needs'), {'needs'}, NOT_DONE)) do table.insert(ids, need) end
  for _, id in ipairs(ids) do open(opening, id) end
  for _, link in ipairs({'dependants', 'followers'}) do
    local skipped = follow_links(run, linked_to(run, ids, link), {'dependants', 'followers'}, {skipped = true})
    for _, id in ipairs(skipped) do open(opening, id) end
  end
end

local RED_GATE_CODES = set_of({'gate_red', 'gate_timed_out'})

-- Its next attempt starts where its agent had ended.
local function keep_last_words(run, id)
  local ws = read(ws_key(run, id), 'answer', 'output')
  local last_words = '[' .. cjson.encode(ws.answer or '') .. ',' .. (ws.output or 'null') .. ']'
  write(ws_key(run, id), {finished = last_words, feedback = false})
end

-- Have a workstream's agent work again. `step` is {note?, feedback?, mends?}.
local function redo(opening, id, step)
  local run, ws = opening.run, ws_key(opening.run, id)
  if step.note then add_note(run, id, step.note) end
  write(ws, {finished = false, accepted = false, accepted_tree = false, feedback = step.feedback, mends = step.mends and 1})
  if step.is_new_task or get(ws, 'state') == 'done' then write(ws, {anew = 1}) end
  if step.is_new_task and not step.feedback then write(ws, {feedback = false}) end
  open_with_links(opening, {id})
end

local function follow(run, id, leader)
  local after, followers = get(ws_key(run, id), 'after'), get(ws_key(run, leader), 'followers')
  write(ws_key(run, id), {after = (after or '') .. ' ' .. leader, reason = 'it waits for ' .. leader, reason_code = 'needs'})
  write(ws_key(run, leader), {followers = (followers or '') .. ' ' .. id})
end

-- What is opened together with a merge into its branch builds on that. A branch is gated again after its reverts.
local function order_after_chores(run, ids)
  local merges, others, reverts, regates = {}, {}, {}, {}
  for _, id in ipairs(ids) do
    local ws = read(ws_key(run, id), 'branch', 'chore')
    if ws.chore == 'merge' then
      if merges[ws.branch] then follow(run, id, merges[ws.branch]) end
      merges[ws.branch] = id
    elseif ws.branch then
      others[id] = ws.branch
    end
    if ws.chore == 'revert' then table.insert(reverts, id) end
    if ws.chore == 'regate' then regates[ws.branch] = id end
  end
  for _, id in ipairs(ids) do
    if merges[others[id] or ''] then follow(run, id, merges[others[id]]) end
  end
  for _, id in ipairs(reverts) do
    if regates[others[id]] then follow(run, regates[others[id]], id) end
  end
end

-- Have one that has not begun count its needs anew.
local function hold_back(opening, id)
  local ws = read(ws_key(opening.run, id), 'state', 'starts')
  if ws.state == 'ready' and not ws.starts then
    move(opening.run, id, 'waiting')
    include(opening, id)
  elseif ws.state == 'waiting' then
    include(opening, id)
  end
end

-- Start what has been opened, as far as its needs allow. One may need another that is not done, and is then skipped.
local function settle(opening)
  local run = opening.run
  if not opening.has_moved then return end
  order_after_chores(run, opening.ids)
  for _, dependant in ipairs(linked_to(run, opening.ids, 'dependants')) do hold_back(opening, dependant) end
  local obstacles = {}
  for _, id in ipairs(opening.ids) do
    if get(ws_key(run, id), 'state') == 'waiting' then begin_unless_it_waits(run, id, obstacles) end
  end
  for id, state in pairs(obstacles) do skip_dependants(run, id, state) end
end
