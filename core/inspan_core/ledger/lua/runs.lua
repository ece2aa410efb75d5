-- The life of a run: it is submitted, gains workstreams, is read, and is deleted.

local function watch_routes(run)
  if get(run_key(run), 'fails_over') then call('SADD', key('failover'), run) end
end

-- `gates` maps the fields of the branch's `base_gates` to their values.
local function gate_base(run, branch, backend, gates)
  write(branch_key(run, branch, 'base_gates'), gates)
  call('HSETNX', branch_key(run, branch), 'backend', backend)
  alert_branch(run, branch)
end

-- Each row is {id, fields, base_gates?}, as job/rows.py makes it. A run of `check --gate` takes only their gates.
local function add_base_gates(run, rows)
  for _, row in ipairs(rows) do
    if row.base_gates then gate_base(run, row.fields.branch, row.fields.backend, row.base_gates) end
  end
end

local function note_choices(run, rows)
  local choices = {}
  for _, row in ipairs(rows) do choices[row.fields.choice or ''] = true end
  for choice in pairs(choices) do call('SADD', run_key(run, 'choices'), choice) end
end

local function add_workstreams(run, rows)
  local last = get(run_key(run), 'runs_last')
  note_choices(run, rows)
  for _, row in ipairs(rows) do
    call('RPUSH', run_key(run, 'ids'), row.id)
    write(ws_key(run, row.id), row.fields)
    if row.id == last then
      move(run, row.id, 'waiting', RUNS_LAST)
    elseif row.fields.unmet > 0 then
      move(run, row.id, 'waiting')
    elseif row.fields.candidates then
      move(run, row.id, 'waiting')
      begin(run, row.id)
    else
      move(run, row.id, 'ready')
    end
  end
end

local function reopen(run)
  write(run_key(run), {state = 'running', ended = false, cancelled = false})
  for branch = 1, branch_count(run) do write(branch_key(run, branch), {published = false}) end
  watch_routes(run)
  forget_reds(run)
  emit(run, {kind = 'run', state = 'running'})
end

-- All are held first, since one file may now have what another had.
local function set_files(run, files)
  for _, blob in pairs(files) do retain(run, blob) end
  for path, blob in pairs(files) do set_blob(run, run_key(run, 'files'), path, blob) end
  for _, blob in pairs(files) do release(run, blob) end
end

-- Make it the last run of the job that has these names.
local function name_run(run, names)
  for _, name in ipairs(names) do
    call('HSET', key('jobs'), name, run)
    local known = get(run_key(run), 'fingerprint')
    if not has_word(known, name) then write(run_key(run), {fingerprint = known and known .. ' ' .. name or name}) end
  end
end

-- `last_runs` maps `names` to the runs that the client has found under them, or to ''. Returns 'overtaken' if another
-- has come since, 'taken' if another run has this id, and else 'queued': also for a repeat of a call whose reply was lost.
operation('submit', 'run token names last_runs job fields branches workstreams files', function(args)
  local run = args.run
  if exists(run_key(run)) then return get(run_key(run), 'token') == args.token and 'queued' or 'taken' end
  for name, last in pairs(args.last_runs) do
    if (get(key('jobs'), name) or '') ~= last then return 'overtaken' end
  end
  call('ZADD', key('runs', 'all'), now, run)
  name_run(run, args.names)
  write(run_key(run), args.fields)
  write(run_key(run), {state = 'running', created = now, branches = #args.branches, token = args.token})
  set_blob(run, run_key(run), 'job', args.job)
  set_files(run, args.files)
  for number, branch in ipairs(args.branches) do write(branch_key(run, number), {branch = branch}) end
  watch_routes(run)
  add_base_gates(run, args.workstreams)
  if not args.fields.only_base then add_workstreams(run, args.workstreams) end
  return 'queued'
end)

local function gain_additions(run, id)
  local additions = cjson.decode(get(ws_key(run, id), 'additions'))
  write(ws_key(run, id), {additions = false})
  write(run_key(run), additions.fields)
  call('HINCRBY', run_key(run), 'revision', 1)
  if additions.round_end then end_round(run, id, additions.round_end) end
  if additions.fields.settings then forget_reds(run) end
  link_to_earlier_needs(run, additions.workstreams)
  add_base_gates(run, additions.workstreams)
  add_workstreams(run, additions.workstreams)
end

table.insert(on_done, function(run, id)
  local has_additions = get(ws_key(run, id), 'additions')
  if has_additions and not get(run_key(run), 'ask_first') then gain_additions(run, id) end
end)

-- Carry out a plan that has been waiting for the user's yes. Returns whether it has any workstreams.
operation('approve', 'run id', function(args)
  write(run_key(args.run), {ask_first = false})
  if not get(ws_key(args.run, args.id), 'additions') then return false end
  reopen(args.run)
  gain_additions(args.run, args.id)
  return true
end)

-- Keep only the start of a workstream's answer and output. An output that is cut becomes text.
local function abridge(row, most_bytes)
  local function start_of(text) -- without its last character, if that may be a part of one
    return (string.gsub(string.sub(text, 1, most_bytes), '[\192-\255][\128-\191]*$', ''))
  end
  if row.answer and #row.answer > most_bytes then row.answer = start_of(row.answer) end
  if row.output and #row.output > most_bytes then row.output = cjson.encode(start_of(row.output)) end
end

local function describe_workstream(run, id, most_bytes)
  local row = read(
    ws_key(run, id), 'title', 'gates', 'needs', 'branch', 'state', 'reason', 'reason_code', 'backend', 'worker',
    'doing', 'starts', 'started', 'ended', 'unfit', 'incidents', 'cost', 'unpriced', 'tokens', 'subscription', 'work',
    'start', 'fetched', 'commit', 'verified', 'answer', 'output', 'saved:changed_checks', 'merged_by_rule', 'choice',
    'commits', 'landed_checks', 'chore', 'rivals', 'winner', 'why_chosen', 'agent', 'model')
  row.id = id
  row.facts = most_bytes and {} or call('ZRANGE', run_key(run, 'facts', id), 0, -1)
  if most_bytes then abridge(row, most_bytes) end
  if not row.rivals then return row end
  row.candidates = {}
  for place, candidate in ipairs(contests.candidates(run, id)) do
    row.candidates[place] = describe_workstream(run, candidate, most_bytes)
  end
  return row
end

-- Returns the run, its branches and open trials, the workstreams `ids` or all, and the last event that they reflect.
-- With `most_bytes`, answers and outputs are cut there, and facts are left out.
local function describe_run(run, ids, most_bytes)
  local stored = read(run_key(run), 'state', 'created', 'ended', 'cost', 'branches', 'settings', 'push', 'pr')
  if not stored.state then return false end
  local branches, rows = {}, {}
  for number = 1, tonumber(stored.branches) do
    branches[number] = read(branch_key(run, number), 'branch', 'head', 'delivery', 'synced')
  end
  for index, id in ipairs(ids or all_ids(run)) do rows[index] = describe_workstream(run, id, most_bytes) end
  local cursor = '0'
  local last = call('XREVRANGE', run_key(run, 'states'), '+', '-', 'COUNT', 1)[1]
  if last then cursor = last[1] end
  return {run = stored, branches = branches, rows = rows, trials = open_trials(run), cursor = cursor}
end

operation('read', 'run ids? most_bytes?', function(args) return describe_run(args.run, args.ids, args.most_bytes) end)

-- Returns the backends of a running run, and for each whether the run has a worker of its own for it.
operation('backends', 'run', function(args)
  if get(run_key(args.run), 'state') ~= 'running' then return {} end
  local found = {}
  for backend in words(get(run_key(args.run), 'backends')) do found[backend] = is_local(args.run, backend) end
  return found
end)

-- Returns the backends whose workers a trial waits for, since others could not run it.
operation('awaited_backends', 'run', function(args)
  local found = {}
  for _, trial in ipairs(open_trials(args.run)) do found[#found + 1] = trial.awaits end
  return found
end)

local KEYS_OF_A_RUN = [[
  ids events states changes memos warnings declined blobs bundles files signed choices pauses side_by_side flaky_signs
  bundles:shared gate_runs gate_runs:green gate_runs:red gate_runs:seconds gate_runs:blamed
]]

-- Returns false for a run that is running, is not there, or has been changed since `revision`.
operation('delete', 'run revision?', function(args)
  local run = args.run
  local stored = read(run_key(run), 'state', 'fingerprint', 'backends')
  if not stored.state or stored.state == 'running' then return false end
  if args.revision and args.revision ~= number(run_key(run), 'revision') then return false end
  for _, id in ipairs(all_ids(run)) do
    for _, row in ipairs({id, unpack(contests.candidates(run, id))}) do
      for _, react in ipairs(on_delete) do react(run, row) end
      call('UNLINK', ws_key(run, row), run_key(run, 'facts', row))
    end
  end
  for branch = 1, branch_count(run) do
    revoke(run, 'branch', branch)
    call('UNLINK', branch_key(run, branch))
    for name in words('gates base_gates contested_gates') do call('UNLINK', branch_key(run, branch, name)) end
  end
  for backend in words(stored.backends) do delete_own_queue(run, backend) end
  for _, name in ipairs(call('HKEYS', run_key(run, 'blobs'))) do call('UNLINK', run_key(run, 'blob', name)) end
  for name in words(KEYS_OF_A_RUN) do call('UNLINK', run_key(run, name)) end
  for name in words(stored.fingerprint) do
    if get(key('jobs'), name) == run then call('HDEL', key('jobs'), name) end
  end
  call('UNLINK', run_key(run))
  call('ZREM', key('runs', 'all'), run)
  return true
end)
