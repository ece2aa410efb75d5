-- Changing a run that is there. A client plans the change on the run's outline, and one operation makes all of it.

operation('outline', 'run', function(args)
  local view = describe_run(args.run, {})
  if not view then return false end
  local rows = {}
  for index, id in ipairs(all_ids(args.run)) do
    rows[index] = read(
      ws_key(args.run, id), 'spec', 'state', 'reason_code', 'branch', 'needs', 'dependants', 'starts', 'work', 'commit',
      'commits', 'reverted', 'verified', 'added', 'chore', 'subjects', 'merges_base', 'stop_code', 'unpaid')
    rows[index].id = id
  end
  return {view = view, rows = rows, run = read(run_key(args.run), 'revision', 'recipes', 'backends')}
end)

-- Each of `expected` is {kind, id, field, value}: what the plan rests on. An empty value stands for none.
local function is_as_expected(run, args)
  if args.revision and args.revision ~= number(run_key(run), 'revision') then return false end
  for _, wanted in ipairs(args.expected) do
    if (get(run_key(run, wanted.kind, wanted.id), wanted.field) or '') ~= wanted.value then return false end
  end
  return true
end

local function forget_unused_backends(run, backends)
  for backend in words(get(run_key(run), 'backends')) do
    if not has_word(backends, backend) then
      write(run_key(run), {['local:' .. backend] = false})
      delete_own_queue(run, backend)
    end
  end
end

local function change_run(run, args)
  if args.fields.backends then forget_unused_backends(run, args.fields.backends) end
  write(run_key(run), args.fields)
  write(run_key(run, 'memos'), args.memos)
  if args.job then set_blob(run, run_key(run), 'job', args.job) end
  name_run(run, args.names)
  set_files(run, args.files)
  for commit, blob in pairs(args.bundles) do set_bundle(run, commit, blob) end
  if get(run_key(run), 'achieved') then
    call('HSETNX', run_key(run), 'forgiven', count(run, 'failed', 'skipped', 'cancelled'))
  end
end

local function keep_only(set, members)
  local is_kept = set_of(members)
  for _, member in ipairs(call('SMEMBERS', set)) do
    if not is_kept[member] then call('SREM', set, member) end
  end
end

-- `changed` is {number, fields, gates?, is_outdated}. `gates` are all that its workstreams now have, and `is_outdated`
-- says that what its trials have found no longer holds. Whoever is landing there has read the branch as it was.
local function change_branch(run, changed)
  local number = changed.number
  local branch = branch_key(run, number)
  if number > branch_count(run) then write(run_key(run), {branches = number}) end
  revoke(run, 'branch', number)
  write(branch, changed.fields)
  if changed.gates then
    keep_only(branch_key(run, number, 'gates'), changed.gates)
    keep_only(branch_key(run, number, 'contested_gates'), changed.gates)
  end
  if changed.is_outdated then
    for _, trial in ipairs(trials_of(run, number)) do drop_trial(run, trial) end
    write(branch, {head_gates = false, red_base = false, began_green = false, rejected_signs = false, stopped = false})
    call('DEL', branch_key(run, number, 'base_gates'))
  end
  if has_work_to_land(run, number) then alert_branch(run, number) end
end

-- Each row is {id, fields}, with the fields that differ.
local function change_rows(opening, rows)
  local run = opening.run
  note_choices(run, rows)
  for _, row in ipairs(rows) do
    local before = read(ws_key(run, row.id), 'state', 'backends', 'choice', 'priority', 'needs', 'branch')
    local is_open = not ENDED[before.state]
    if row.fields.branch and tostring(row.fields.branch) ~= before.branch and is_open then open(opening, row.id) end
    write(ws_key(run, row.id), row.fields)
    local now_has = read(ws_key(run, row.id), 'state', 'backends', 'choice', 'priority', 'needs')
    local is_rerouted = now_has.backends ~= before.backends or now_has.choice ~= before.choice
    if is_rerouted then write(ws_key(run, row.id), {refused_by = false}) end
    if now_has.state == 'ready' and (is_rerouted or now_has.priority ~= before.priority) then
      move(run, row.id, 'ready', reason_of(run, row.id))
    end
    if now_has.needs ~= before.needs then hold_back(opening, row.id) end
  end
end

local function add_rows(opening, rows)
  local chores = {get(run_key(opening.run), 'chores')}
  note_choices(opening.run, rows)
  for _, row in ipairs(rows) do
    if row.fields.chore then table.insert(chores, row.id) end
    call('RPUSH', run_key(opening.run, 'ids'), row.id)
    write(ws_key(opening.run, row.id), row.fields)
    open(opening, row.id)
  end
  if #chores > 0 then write(run_key(opening.run), {chores = table.concat(chores, ' ')}) end
end

-- An `unpaid` chore fails at its first red gate. Only a retry gives it to an agent.
local function open_work(opening, id)
  open_with_links(opening, {id})
  local ws = read(ws_key(opening.run, id), 'unpaid', 'starts', 'attempts')
  if ws.unpaid and not ws.starts then write(ws_key(opening.run, id), {charged = ws.attempts - 1}) end
end

-- What a change can do to a workstream. Each is called with the opening, the workstream and the step.
local STEPS = {redo = redo}

function STEPS.open(opening, id) open_with_links(opening, {id}) end

-- Give it `work`, as in attempts.lua. What `is_finished` goes to the merge queue with no agent.
function STEPS.put(opening, id, step)
  save_work(opening.run, id, step.work)
  write(ws_key(opening.run, id), {accepted = step.is_finished and 1, finished = false, feedback = false, note = false})
  write(ws_key(opening.run, id), {['saved:changed_checks'] = false})
  open_work(opening, id)
end

-- Its gates or its base have changed. So work that the merge queue has sent back, and that no agent has touched since,
-- goes there again.
function STEPS.requeue(opening, id)
  local ws = read(ws_key(opening.run, id), 'state', 'work', 'tree', 'accepted_tree')
  local is_finished = ws.work and ws.tree and ws.tree == ws.accepted_tree
  if not is_finished or not (NOT_DONE[ws.state] or ws.state == 'ready') then return end
  write(ws_key(opening.run, id), {accepted = 1, feedback = false})
  open_work(opening, id)
end

-- Have the gates of a workstream with nothing to land run again, and its agent only if they are red.
function STEPS.recheck(opening, id)
  local ws = read(ws_key(opening.run, id), 'state', 'reason_code')
  if ws.state == 'running' then return write(ws_key(opening.run, id), {old_gates = 1}) end
  if ws.state ~= 'done' and not RED_GATE_CODES[ws.reason_code or ''] then return end
  keep_last_words(opening.run, id)
  open_with_links(opening, {id})
end

function STEPS.drop(opening, id, step)
  local ws = read(ws_key(opening.run, id), 'state', 'commit')
  if ws.state == 'done' and not ws.commit then keep_last_words(opening.run, id) end
  drop(opening.run, id, step.reason)
  opening.has_moved = true
end

-- Open what is not done: `ids`, or all. What a pause holds up is tried at once.
local function retry(opening, ids)
  local run, chosen = opening.run, {}
  for _, id in ipairs(ids or all_ids(run)) do
    if NOT_DONE[get(ws_key(run, id), 'state')] then table.insert(chosen, id) end
  end
  local unpaused = 0
  if lift_pauses_of(run) then unpaused = count(run, 'ready') end
  -- The run's own worker makes way for one with the caller's environment, which may have another key.
  if unpaused > 0 and count(run, 'running') == 0 then write(run_key(run), {local_worker = false}) end
  opening.count = opening.count + unpaused
  open_with_links(opening, chosen)
  return chosen
end

-- amendment.py describes the arguments. Returns {opened}, a count; or {is_stale} if the run is not as the plan has it.
run_operation('change', [[
  token revision? expected fields memos job? names files bundles branches rows new_rows base_gates steps retry?
]], function(run, args)
  local repeated = get(run_key(run, 'changes'), args.token)
  if repeated then return {opened = tonumber(repeated)} end
  if not is_as_expected(run, args) then return {is_stale = true} end

  local opening = new_opening(run)
  call('HINCRBY', run_key(run), 'revision', 1)
  call('ZADD', key('runs', 'all'), now, run)
  change_run(run, args)
  for _, changed in ipairs(args.branches) do change_branch(run, changed) end
  add_rows(opening, args.new_rows)
  change_rows(opening, args.rows)
  for _, step in ipairs(args.steps) do STEPS[step.kind](opening, step.id, step) end
  if args.retry then
    for _, id in ipairs(retry(opening, args.retry.ids)) do
      if args.retry.note then add_note(run, id, args.retry.note) end
    end
  end

  if opening.has_moved then reopen(run) end
  if get(run_key(run), 'state') == 'running' then
    watch_routes(run)
    add_base_gates(run, args.base_gates)
  end
  settle(opening)
  conclude(run)
  write(run_key(run, 'changes'), {[args.token] = opening.count})
  return {opened = opening.count}
end)

-- A chore that has landed has done something for its `subjects`.
table.insert(on_done, function(run, id)
  local chore = read(ws_key(run, id), 'chore', 'subjects', 'verified', 'branch', 'merges_base')
  if chore.merges_base then write(branch_key(run, chore.branch), {synced = chore.merges_base}) end
  for subject in words(chore.subjects) do
    local ws = read(ws_key(run, subject), 'commit', 'commits', 'gates', 'verified')
    if chore.chore == 'regate' and ws.commit and ws.gates and not ws.verified then
      write(ws_key(run, subject), {verified = chore.verified})
    elseif chore.chore == 'revert' then
      local commits = ws.commits or ws.commit
      write(ws_key(run, subject), {commit = false, verified = false, tips = false, commits = commits, reverted = commits})
      drop(run, subject, because('dropped', 'its work was taken off the branch'))
    end
  end
end)

-- The verdict of a chore that has found whose work a changed gate is red with. `culprits` has what each is told.
-- The chore comes to the merge queue again when they have ended.
local function send_to_culprits(run, id, outcome)
  local opening, awaited = new_opening(run), {}
  for culprit in pairs(outcome.culprits) do
    local ws = read(ws_key(run, culprit), 'state', 'moved')
    local has_landed_since = ws.state == 'done' and tonumber(ws.moved) > number(ws_key(run, id), 'moved')
    if has_landed_since then return move(run, id, 'ready', outcome.reason) end
  end
  for culprit, feedback in pairs(outcome.culprits) do
    local state = get(ws_key(run, culprit), 'state')
    if state == 'done' then redo(opening, culprit, {feedback = feedback, mends = true}) end
    if state == 'done' or not ENDED[state] then table.insert(awaited, culprit) end
  end
  if #awaited == 0 then return fail(run, id, outcome.reason) end
  move(run, id, 'waiting', outcome.reason)
  write(ws_key(run, id), {accepted = 1, after = false})
  for _, culprit in ipairs(awaited) do
    incident(run, culprit, outcome.reason)
    follow(run, id, culprit)
  end
  settle(opening)
  begin_unless_it_waits(run, id, {})
end
