-- The end of a contest: who competes, who wins, and how a workstream takes over from that one.

local WORK = {'work', 'tree', 'start', 'parents', 'message', 'work_notes'}
local AGENT = {'backend', 'conversation_backend', 'answer', 'output', 'feedback', 'charged', 'memory'}

-- Another candidate would fail in the same way.
local NOT_THE_WORKS_FAULT = set_of({'gate_red_on_base', 'gate_cannot_run', 'setup_failed'})

local function copy_work(run, from, to)
  local ws = read(ws_key(run, from), unpack(WORK))
  local work = {commit = ws.work, tree = ws.tree, start = ws.start, parents = ws.parents, message = ws.message}
  work.notes, work.bundle = ws.work_notes, ws.work and get(run_key(run, 'bundles'), ws.work)
  save_work(run, to, work)
end

local function copy_agent(run, from, to)
  copy_fields(run, from, to, AGENT)
  set_blob(run, ws_key(run, to), 'conversation', get(ws_key(run, from), 'conversation'))
  for _, holder in ipairs({from, to}) do
    for _, field in ipairs(call('HKEYS', ws_key(run, holder))) do
      if string.find(field, '^saved:') then copy_fields(run, from, to, {field}) end
    end
  end
  call('ZUNIONSTORE', run_key(run, 'facts', to), 1, run_key(run, 'facts', from))
end

-- Have a workstream that waits take over from a candidate. The one before gets back what has been done since.
function contests.take_over(run, id, place, why)
  local ws, candidate = read(ws_key(run, id), 'winner', 'work'), candidate_id(id, place)
  if ws.winner then
    local loser = candidate_id(id, ws.winner)
    if ws.work then copy_work(run, id, loser) end
    copy_agent(run, id, loser)
    contests.move_facts(run, id, loser)
  end
  copy_work(run, candidate, id)
  copy_agent(run, candidate, id)
  copy_fields(run, candidate, id, ROUTE)
  local fields = {winner = place, why_chosen = why, conflicts = false, crashes = false, refused_by = false}
  fields.finished, fields.unfit, fields.queued, fields.by_hand = false, false, false, false
  write(ws_key(run, id), fields)
  emit(run, {kind = 'note', ws = id, text = 'Candidate ' .. place .. ' is chosen: ' .. why})
end

-- Go on with the first of the `ranking`. A note that came too late for it goes to its agent.
local function take_next(run, id, why)
  local place, rest = string.match(get(ws_key(run, id), 'ranking'), '(%d+) ?(.*)')
  write(ws_key(run, id), {ranking = rest ~= '' and rest})
  if state_of(run, id) ~= 'waiting' then move(run, id, 'waiting', because('candidates', 'it takes candidate ' .. place)) end
  contests.take_over(run, id, place, why)
  local ws, winner = read(ws_key(run, id), 'work', 'note'), read(ws_key(run, candidate_id(id, place)), 'may_land', 'old_gates')
  if ws.note then
    write(ws_key(run, id), {anew = 1})
    return move(run, id, 'ready', because('new_note', 'it has a new note'))
  end
  if ws.work and winner.may_land then
    write(ws_key(run, id), {accepted = 1})
    return enqueue(run, id)
  end
  if winner.old_gates then -- with nothing to land, no trial will run the new ones
    keep_last_words(run, id)
    return move(run, id, 'ready', because('gate_changed', 'its gate has changed'))
  end
  copy_fields(run, candidate_id(id, place), id, {'tips'})
  complete(run, id)
end

-- Returns whether a workstream that was about to fail has a candidate to go on with.
function contests.fall_back(run, id, reason)
  local ws = read(ws_key(run, id), 'ranking', 'judging', 'winner')
  if not ws.ranking or NOT_THE_WORKS_FAULT[reason.code] then return false end
  if ws.judging then
    incident(run, id, because('judge_failed', 'its judge failed: ' .. reason.text))
    take_next(run, id, 'the judge failed, and it has the smallest diff')
  elseif ws.winner then
    incident(run, id, because('candidate_failed', 'candidate ' .. ws.winner .. ' could not land: ' .. reason.text))
    write(ws_key(run, candidate_id(id, ws.winner)), {reason = reason.text, reason_code = reason.code})
    take_next(run, id, 'candidate ' .. ws.winner .. ' could not land, and it was next')
  end
  return ws.judging ~= nil or ws.winner ~= nil
end

-- The verdict of a judge. Its `ranking` has each that competes, the best first.
function VERDICTS.judged(run, id, outcome)
  write(ws_key(run, id), {ranking = table.concat(outcome.ranking, ' ')})
  take_next(run, id, outcome.reason.text)
end

-- Those that are done, the smallest diff first. One that is red as the base is competes only where none is green.
local function contenders(run, id)
  local green, held = {}, {}
  for place, candidate in ipairs(contests.candidates(run, id)) do
    local ws = read(ws_key(run, candidate), 'state', 'reason_code', 'size', 'tree', 'answer', 'output', 'may_land')
    local contender = {place = place, size = tonumber(ws.size) or 0}
    contender.content = ws.may_land and ws.tree or ws.output or ws.answer
    if ws.state == 'done' then table.insert(ws.reason_code == 'gate_red_on_base' and held or green, contender) end
  end
  if #green == 0 then green = held end
  table.sort(green, function(one, other)
    if one.size ~= other.size then return one.size < other.size end
    return one.place < other.place
  end)
  return green
end

local function end_without_winner(run, id)
  local first, is_unfit = nil, true
  for _, candidate in ipairs(contests.candidates(run, id)) do
    local ws = read(ws_key(run, candidate), 'state', 'unfit')
    if ws.state == 'failed' then first = first or candidate end
    is_unfit = is_unfit and ws.unfit ~= nil
  end
  if not first then return give_up(run, id, 'cancelled', because('cancelled', 'all its candidates were cancelled')) end
  local reason = reason_of(run, first)
  write(ws_key(run, id), {unfit = is_unfit and 1})
  give_up(run, id, 'failed', because(reason.code, 'no candidate passed. ' .. first .. ': ' .. reason.text))
end

local function decide(run, id)
  local ws = read(ws_key(run, id), 'state', 'winner', 'work')
  if ws.state ~= 'waiting' or ws.winner or ws.work or #open_candidates(run, id) > 0 then return end
  local ranked, places, are_alike = contenders(run, id), {}, true
  if #ranked == 0 then return end_without_winner(run, id) end
  for index, contender in ipairs(ranked) do
    places[index] = contender.place
    are_alike = are_alike and contender.content == ranked[1].content
  end
  if are_alike then
    write(ws_key(run, id), {ranking = places[1]})
    return take_next(run, id, #ranked == 1 and 'it is the only one that passed' or 'all that passed are the same')
  end
  write(ws_key(run, id), {ranking = table.concat(places, ' '), judging = 1})
  move(run, id, 'ready', because('judge', 'a judge compares ' .. #ranked .. ' candidates'))
end

function contests.decide()
  while #due > 0 do
    local contest = table.remove(due)
    decide(contest.run, contest.id)
  end
end

table.insert(on_done, function(run, id)
  local ws = read(ws_key(run, id), 'winner', 'commit')
  if ws.winner and ws.commit then write(ws_key(run, id), {landed_winner = ws.winner}) end
end)

-- What a judge is shown.
function contests.describe(run, id)
  local shown = {}
  for place in words(get(ws_key(run, id), 'ranking')) do
    local contender = read(ws_key(run, candidate_id(id, place)), 'work', 'start', 'answer', 'output', 'may_land')
    contender.number = tonumber(place)
    table.insert(shown, contender)
  end
  return shown
end
