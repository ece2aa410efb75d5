-- Setting a workstream's candidates going, and passing on to them what users do to it.

local FROM_WORKSTREAM = {'title', 'gates', 'branch', 'score', 'priority', 'attempts'}
local RED = set_of({'gate_red', 'gate_timed_out', 'gate_cannot_run', 'setup_failed'})

-- Give a candidate what its workstream's row says of it. `route` is one of its `candidates`.
local function equip(run, id, candidate, route)
  copy_fields(run, id, candidate, FROM_WORKSTREAM)
  write(ws_key(run, candidate), route)
  call('SADD', run_key(run, 'choices'), route.choice or '')
end

local function add_candidates(run, id, routes)
  for place = number(ws_key(run, id), 'rivals') + 1, #routes do
    local candidate = candidate_id(id, place)
    write(ws_key(run, id), {rivals = place})
    write(ws_key(run, candidate), {rival_of = id, backend = string.match(routes[place].backends, '%S+')})
    equip(run, id, candidate, routes[place])
    move(run, candidate, 'ready')
  end
end

-- Call this when a change has rewritten the workstream's row.
function contests.follow_change(run, id)
  local ws = read(ws_key(run, id), 'candidates', 'rivals', 'winner')
  if not ws.rivals then return end
  for place, route in ipairs(cjson.decode(ws.candidates or '[]')) do
    local candidate = candidate_id(id, place)
    if place <= tonumber(ws.rivals) then equip(run, id, candidate, route) end
    if state_of(run, candidate) == 'ready' then move(run, candidate, 'ready', reason_of(run, candidate)) end
  end
  if ws.winner then copy_fields(run, candidate_id(id, ws.winner), id, ROUTE) end
end

local function reopen_candidate(run, candidate)
  open(new_opening(run), candidate)
  if state_of(run, candidate) == 'waiting' then move(run, candidate, 'ready') end
end

local function remember_note(run, id, text)
  local earlier = get(ws_key(run, id), 'told')
  write(ws_key(run, id), {told = earlier and earlier .. '\n\n' .. text or text})
end

-- No candidate may win that has not heard it.
local function give_note_to_all(run, id, text, is_new_task)
  remember_note(run, id, text)
  for _, candidate in ipairs(contests.candidates(run, id)) do
    add_note(run, candidate, text)
    if is_new_task then write(ws_key(run, candidate), {anew = 1, feedback = false}) end
    reopen_candidate(run, candidate)
  end
end

-- Those that have failed are paid again only if none is green.
local function go_on_with_stopped(run, id)
  local candidates, has_green = contests.candidates(run, id), false
  for _, candidate in ipairs(candidates) do has_green = has_green or state_of(run, candidate) == 'done' end
  for _, candidate in ipairs(candidates) do
    local ws = read(ws_key(run, candidate), 'state', 'stop', 'finished')
    local may_go_on = ws.state == 'failed' and (ws.finished or not has_green)
    if ws.stop or ws.state == 'cancelled' or may_go_on then reopen_candidate(run, candidate) end
  end
end

-- A workstream's needs are met. Returns false if its own agent goes on, since it has work already.
function contests.begin(run, id)
  if next(read(ws_key(run, id), 'winner', 'work', 'commit', 'conversation', 'answer')) then return false end
  local ws = read(ws_key(run, id), 'candidates', 'note', 'anew', 'reopened')
  write(ws_key(run, id), {note = false, anew = false, reopened = false, reason = false, reason_code = false})
  if ws.reopened then go_on_with_stopped(run, id) end
  add_candidates(run, id, cjson.decode(ws.candidates or '[]'))
  if ws.note then give_note_to_all(run, id, ws.note, ws.anew) end
  table.insert(due, {run = run, id = id})
  return true
end

-- An answer is for those that ask that question, and the others that are at work hear of it. Returns whether any is.
function contests.tell(run, id, text)
  local candidates, question = open_candidates(run, id), nil
  if #candidates == 0 then return false end
  for _, candidate in ipairs(candidates) do
    if not question and state_of(run, candidate) == 'asking' then question = get(ws_key(run, candidate), 'reason') end
  end
  if not question then
    give_note_to_all(run, id, text)
    return true
  end
  local overheard = 'The user was asked: ' .. question .. '\nThe answer: ' .. text
  remember_note(run, id, overheard)
  for _, candidate in ipairs(candidates) do
    local ws = read(ws_key(run, candidate), 'state', 'reason')
    if ws.state ~= 'asking' then
      steer(run, candidate, overheard)
    elseif ws.reason == question then
      steer(run, candidate, text)
    end
  end
  return true
end

-- A gate has changed. So those that it was red with have it run again, and their agents only if it is red still.
function contests.gate_again(run, id)
  for _, candidate in ipairs(contests.candidates(run, id)) do
    local ws = read(ws_key(run, candidate), 'state', 'reason_code', 'work')
    if ws.state == 'failed' and ws.work and RED[ws.reason_code] then keep_last_words(run, candidate) end
    if ws.state == 'running' then write(ws_key(run, candidate), {old_gates = 1}) end
  end
end

-- `ws` is the row as it was before the move.
function contests.follow_move(run, id, ws, state)
  if ws.rival_of then
    if ENDED[state] then table.insert(due, {run = run, id = ws.rival_of}) end
    return
  end
  if state ~= 'ready' and state ~= 'running' then write(ws_key(run, id), {judging = false}) end
  if ws.state ~= 'waiting' then return end
  local why = id .. ' is ' .. state
  if ENDED[state] then why = get(ws_key(run, id), 'reason') or why end
  for _, candidate in ipairs(open_candidates(run, id)) do cancel(run, candidate, why) end
end
