-- Setting a workstream's candidates going, and passing on to them what users do to it.

local FROM_WORKSTREAM = {'title', 'gates', 'branch', 'score', 'priority', 'attempts'}
local RED = set_of({'gate_red', 'gate_timed_out', 'gate_cannot_run', 'setup_failed'})
local REMOVED = 'it was removed from the job'

-- Give a candidate what its workstream's row says of it. `route` is one of its `candidates`.
local function equip(run, id, candidate, route)
  copy_fields(run, id, candidate, FROM_WORKSTREAM)
  write(ws_key(run, candidate), route)
  call('SADD', run_key(run, 'choices'), route.choice or '')
end

local function is_going(run, id) return state_of(run, id) == 'waiting' and #open_candidates(run, id) > 0 end

-- One that comes late hears what the others were told.
local function add_candidates(run, id, routes)
  for place = number(ws_key(run, id), 'rivals') + 1, #routes do
    local candidate, backend = candidate_id(id, place), string.match(routes[place].backends, '%S+')
    write(ws_key(run, id), {rivals = place})
    write(ws_key(run, candidate), {rival_of = id, backend = backend, note = get(ws_key(run, id), 'told')})
    equip(run, id, candidate, routes[place])
    move(run, candidate, 'ready')
  end
end

-- One that the job no longer has is paid no more. If it was done, it stops competing.
local function reopen_candidate(run, candidate)
  if get(ws_key(run, candidate), 'removed') then
    if state_of(run, candidate) == 'done' then move(run, candidate, 'waiting') end
    return cancel(run, candidate, REMOVED)
  end
  open(new_opening(run), candidate)
  if state_of(run, candidate) == 'waiting' then move(run, candidate, 'ready') end
end

-- With no `candidates` left in the job, the first goes on as the workstream's own agent would.
local function routes_of(run, id)
  local ws = read(ws_key(run, id), 'candidates', 'backends', 'choice')
  if ws.candidates then return cjson.decode(ws.candidates) end
  return {{backends = ws.backends, choice = ws.choice or false, agent = false}}
end

-- Call this when a change has rewritten the workstream's row. The work of a removed one may yet need an agent.
function contests.follow_change(run, id)
  local ws = read(ws_key(run, id), 'rivals', 'winner')
  if not ws.rivals then return end
  local routes = routes_of(run, id)
  for place, candidate in ipairs(contests.candidates(run, id)) do
    local before = read(ws_key(run, candidate), 'state', 'stop', 'removed')
    equip(run, id, candidate, routes[place] or routes[1])
    write(ws_key(run, candidate), {removed = not routes[place] and 1, refused_by = false})
    if not routes[place] then
      cancel(run, candidate, REMOVED)
    elseif before.state == 'ready' then
      move(run, candidate, 'ready', reason_of(run, candidate))
    elseif before.removed and (before.stop or before.state == 'cancelled') and is_going(run, id) then
      reopen_candidate(run, candidate)
    end
  end
  if ws.winner then copy_fields(run, candidate_id(id, ws.winner), id, ROUTE) end
end

local function remember_note(run, id, text)
  local earlier = get(ws_key(run, id), 'told')
  write(ws_key(run, id), {told = earlier and earlier .. '\n\n' .. text or text})
end

-- With `anew`, as after any workstream that was done, a recipe starts over and so hears the note.
local function work_again(run, candidate)
  if state_of(run, candidate) == 'done' then write(ws_key(run, candidate), {anew = 1, old_gates = false}) end
  reopen_candidate(run, candidate)
end

-- No candidate may win that has not heard it.
local function give_note_to_all(run, id, text, is_new_task)
  remember_note(run, id, text)
  for _, candidate in ipairs(contests.candidates(run, id)) do
    add_note(run, candidate, text)
    if is_new_task then write(ws_key(run, candidate), {anew = 1, feedback = false}) end
    work_again(run, candidate)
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

-- It has work already, so there is no contest, or no more.
local function has_own_agent(run, id)
  return next(read(ws_key(run, id), 'winner', 'work', 'commit', 'conversation', 'answer')) ~= nil
end

-- A workstream's needs are met. Returns false if its own agent goes on.
function contests.begin(run, id)
  if has_own_agent(run, id) then return false end
  local ws = read(ws_key(run, id), 'candidates', 'note', 'anew', 'reopened')
  write(ws_key(run, id), {note = false, anew = false, reopened = false, reason = false, reason_code = false})
  if ws.reopened then go_on_with_stopped(run, id) end
  add_candidates(run, id, cjson.decode(ws.candidates or '[]'))
  if ws.note then give_note_to_all(run, id, ws.note, ws.anew) end
  table.insert(due, {run = run, id = id})
  return true
end

-- One that has failed or was cancelled hears it only if a retry has it go on.
local function steer_all(run, id, text)
  remember_note(run, id, text)
  for _, candidate in ipairs(contests.candidates(run, id)) do
    steer(run, candidate, text)
    if state_of(run, candidate) == 'done' then work_again(run, candidate) end
  end
end

-- An answer is for those that ask that question, and the others that are at work hear of it. Returns whether any is.
function contests.tell(run, id, text)
  local candidates, question = open_candidates(run, id), nil
  if #candidates == 0 then return false end
  for _, candidate in ipairs(candidates) do
    if not question and state_of(run, candidate) == 'asking' then question = get(ws_key(run, candidate), 'reason') end
  end
  if not question then
    steer_all(run, id, text)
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
-- One that has passed meets it if it wins. Returns whether the workstream has yet to take over from any.
function contests.gate_again(run, id)
  for _, candidate in ipairs(contests.candidates(run, id)) do
    local ws = read(ws_key(run, candidate), 'state', 'reason_code', 'work', 'answer')
    if ws.state == 'running' or ws.state == 'done' then write(ws_key(run, candidate), {old_gates = 1}) end
    if ws.state == 'failed' and (ws.work or ws.answer) and RED[ws.reason_code] then
      keep_last_words(run, candidate)
      if is_going(run, id) then reopen_candidate(run, candidate) end
    end
  end
  return get(ws_key(run, id), 'rivals') and not has_own_agent(run, id)
end

-- `ws` is the row as it was before the move.
function contests.follow_move(run, id, ws, state)
  if ws.rival_of then
    if ENDED[state] then table.insert(due, {run = run, id = ws.rival_of}) end
    return
  end
  if state ~= 'ready' and state ~= 'running' then write(ws_key(run, id), {judging = false}) end
  if ws.state ~= 'waiting' then return end
  local why = id .. ' went on without it'
  if ENDED[state] then why = get(ws_key(run, id), 'reason') or why end
  for _, candidate in ipairs(open_candidates(run, id)) do cancel(run, candidate, why) end
end
