-- What users do to a run that is there: tell, cancel, retry, change its wishes, and take delivery.

local NOT_DONE = {failed = true, skipped = true, cancelled = true}

-- An operation on a run that `prune` may have deleted meanwhile, and that must not come back in part.
local function run_operation(name, arguments, body)
  if name ~= ARGV[1] then return end
  operation(name, 'run ' .. arguments, function(args)
    if not exists(run_key(args.run)) then return false end
    return body(args.run, args)
  end)
end

-- A running attempt is only told to stop: it still has to save its work, and no second one may start beside it.
local function interrupt(run, id, fields)
  write(ws_key(run, id), fields)
  signal(get(ws_key(run, id), 'worker'))
end

local function add_note(run, id, text)
  local earlier = get(ws_key(run, id), 'note')
  if earlier then text = earlier .. '\n\n' .. text end
  write(ws_key(run, id), {note = text, finished = false, accepted = false})
end

-- Answer a workstream's question, or steer it. Returns its state if it is too late for that.
run_operation('tell', 'id text', function(run, args)
  local ws = read(ws_key(run, args.id), 'state', 'reason')
  if ws.state == 'landing' or ENDED[ws.state] then return ws.state end
  emit(run, {kind = 'told', ws = args.id, text = args.text})
  if ws.state == 'asking' then
    add_note(run, args.id, 'You asked: ' .. ws.reason .. '\nThe answer: ' .. args.text)
    move(run, args.id, 'ready', because('question_answered', 'its question was answered'))
    return
  end
  add_note(run, args.id, args.text)
  if ws.state == 'running' then interrupt(run, args.id, {steered = 1}) end
end)

-- Cancel the workstreams `ids`, or the whole run. `text` says why.
run_operation('cancel', 'ids? text', function(run, args)
  local cancelled = {}
  for _, id in ipairs(args.ids or all_ids(run)) do
    local state = get(ws_key(run, id), 'state')
    if state == 'running' then
      interrupt(run, id, {stop = args.text, stop_code = false, reason = 'stopping', reason_code = 'stopping'})
    elseif not ENDED[state] then
      move(run, id, 'cancelled', because('cancelled', args.text))
      table.insert(cancelled, id)
    end
  end
  if args.ids then
    -- Only now, so that what was cancelled together is not shown as skipped.
    for _, id in ipairs(cancelled) do skip_dependants(run, id, 'cancelled') end
  elseif get(run_key(run), 'state') == 'running' then
    write(run_key(run), {cancelled = 1})
  end
  conclude(run)
end)

-- Return those of `ids` that are in one of `states`, and so on along their `links`: 'needs' or 'dependants'.
local function follow_links(run, ids, links, states)
  local found, seen = {}, {}
  while #ids > 0 do
    local id = table.remove(ids)
    local ws = read(ws_key(run, id), 'state', links)
    if states[ws.state] and not seen[id] then
      seen[id] = true
      table.insert(found, id)
      for linked in words(ws[links]) do table.insert(ids, linked) end
    end
  end
  return found
end

-- A workstream brings along what it needs, and what was skipped for want of it.
local function to_retry(run, ids)
  local chosen = follow_links(run, ids, 'needs', NOT_DONE)
  local is_chosen, dependants = set_of(chosen), {}
  for _, id in ipairs(chosen) do
    for dependant in words(get(ws_key(run, id), 'dependants')) do table.insert(dependants, dependant) end
  end
  for _, id in ipairs(follow_links(run, dependants, 'dependants', {skipped = true})) do
    if not is_chosen[id] then table.insert(chosen, id) end
  end
  return chosen
end

-- Count each waiting workstream's needs anew. One may need another that is not retried, and is then skipped again.
-- Work that had finished goes straight to its merge queue.
local function wait_for_needs(run, ids)
  local last, obstacles = get(run_key(run), 'runs_last'), {}
  for _, id in ipairs(ids) do
    local unmet = 0
    for need in words(get(ws_key(run, id), 'needs')) do
      local state = get(ws_key(run, need), 'state')
      if state ~= 'done' then unmet = unmet + 1 end
      if NOT_DONE[state] then obstacles[need] = state end
    end
    write(ws_key(run, id), {unmet = unmet})
    if get(ws_key(run, id), 'accepted') then
      enqueue(run, id)
    elseif unmet == 0 and id ~= last then
      move(run, id, 'ready')
    end
  end
  for id, state in pairs(obstacles) do skip_dependants(run, id, state) end
end

-- Run again what is not done: the workstreams `ids`, which alone get the note, or all. What a pause holds up is tried
-- at once. Returns how many workstreams that is.
run_operation('retry', 'ids? note?', function(run, args)
  local named = args.ids or all_ids(run)
  local is_named = set_of(named)
  local chosen = to_retry(run, named)
  local unpaused = 0
  if lift_pauses_of(run) then unpaused = count(run, 'ready') end
  -- The run's own worker makes way for one with the caller's environment, which may have another key.
  if unpaused > 0 and count(run, 'running') == 0 then write(run_key(run), {local_worker = false}) end
  if #chosen == 0 then return unpaused end

  reopen(run)
  local last = get(run_key(run), 'runs_last')
  for _, id in ipairs(chosen) do
    write(ws_key(run, id), {charged = 0, crashes = 0, conflicts = 0, rate_limits = 0, unfit = false, refused_by = false})
    if args.note and is_named[id] then add_note(run, id, args.note) end
    local reason
    if id == last then reason = RUNS_LAST end
    move(run, id, 'waiting', reason)
  end
  wait_for_needs(run, chosen)
  conclude(run)
  return #chosen + unpaused
end)

-- What is left out stays as it is.
run_operation('set_wishes', 'push? pr? publisher? slots? budget? settings?', function(run, args)
  write(run_key(run), {settings = args.settings})
  write(run_key(run), {push = args.push, pr = args.pr, publisher = args.publisher, slots = args.slots, budget = args.budget})
end)

run_operation('set_workstream_budget', 'id budget', function(run, args)
  write(ws_key(run, args.id), {budget = args.budget})
end)

run_operation('replace_files', 'files', function(run, args) set_files(run, args.files) end)

-- Give a run a worker of its own for some backends. One that it had before is dismissed by its next heartbeat.
run_operation('assign_local_worker', 'worker backends', function(run, args)
  write(run_key(run), {local_worker = args.worker})
  for _, backend in ipairs(args.backends) do
    write(run_key(run), {['local:' .. backend] = 1})
    call('SREM', key('ready', backend), run)
    call('DEL', key('celery', queue_of(backend, run)))
    wake(queue_of(backend, run), call('ZCARD', key('ready', backend, run)))
  end
  reroute()
end)

run_operation('record_local_worker_pid', 'pid', function(run, args)
  write(run_key(run), {local_worker_pid = args.pid})
end)

run_operation('record_signed', 'commit twin', function(run, args)
  call('HSET', run_key(run, 'signed'), args.commit, args.twin)
end)

run_operation('record_fetched', 'id commit', function(run, args)
  write(ws_key(run, args.id), {fetched = args.commit})
end)

run_operation('record_delivery', 'branch delivery', function(run, args)
  write(branch_key(run, args.branch), {delivery = args.delivery})
end)
