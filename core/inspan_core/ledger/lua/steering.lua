-- What users do to a run that is there: tell, cancel, and take delivery.

-- An operation on a run that `prune` may have deleted meanwhile, and that must not come back in part.
local function run_operation(name, arguments, body)
  if name ~= ARGV[1] then return end
  operation(name, 'run ' .. arguments, function(args)
    if not exists(run_key(args.run)) then return false end
    return body(args.run, args)
  end)
end

local function steer(run, id, text)
  local ws = read(ws_key(run, id), 'state', 'reason')
  if ws.state == 'asking' then
    add_note(run, id, 'You asked: ' .. ws.reason .. '\nThe answer: ' .. text)
    return move(run, id, 'ready', because('question_answered', 'its question was answered'))
  end
  add_note(run, id, text)
  if ws.state == 'running' then interrupt(run, id, {steered = 1}) end
end

-- Answer a workstream's question, or steer it. Returns its state if it is too late for that.
run_operation('tell', 'id text token', function(run, args)
  if get(ws_key(run, args.id), 'last_tell') == args.token then return end
  local state = get(ws_key(run, args.id), 'state')
  if state == 'landing' or ENDED[state] then return state end
  write(ws_key(run, args.id), {last_tell = args.token})
  emit(run, {kind = 'told', ws = args.id, text = args.text})
  if not (state == 'waiting' and contests.tell(run, args.id, args.text)) then steer(run, args.id, args.text) end
end)

-- Returns whether it has ended at once. One that is running first saves its work.
local function cancel(run, id, text)
  local ws = read(ws_key(run, id), 'state', 'stop_code')
  if ws.state == 'running' and not DROP_CODES[ws.stop_code or ''] then
    interrupt(run, id, {stop = text, stop_code = false, reason = 'stopping', reason_code = 'stopping'})
  end
  if ws.state == 'running' or ENDED[ws.state] then return false end
  move(run, id, 'cancelled', because('cancelled', text))
  return true
end

-- Cancel the workstreams `ids`, or the whole run. `text` says why.
run_operation('cancel', 'ids? text', function(run, args)
  local cancelled = {}
  for _, id in ipairs(args.ids or all_ids(run)) do
    if cancel(run, id, args.text) then table.insert(cancelled, id) end
  end
  if args.ids then
    -- Only now, so that what was cancelled together is not shown as skipped.
    for _, id in ipairs(cancelled) do skip_dependants(run, id, 'cancelled') end
  elseif get(run_key(run), 'state') == 'running' then
    write(run_key(run), {cancelled = 1})
  end
  conclude(run)
end)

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
  write(run_key(run), {delivered = now})
end)

run_operation('record_delivery', 'branch delivery', function(run, args)
  write(branch_key(run, args.branch), {delivery = args.delivery})
  write(run_key(run), {delivered = now})
end)

run_operation('record_waited_for', '', function(run) write(run_key(run), {delivered = now}) end)
