-- Pauses: a provider that will not answer now. One belongs to an account, which is a login at a provider; or to one of
-- its models; or, where the login was refused, to that account on one worker.
--
-- Only a worker knows who pays for a workstream there. It tells the ledger once for each backend and each choice of model
-- and agent binary, and from then on is offered no work that a pause holds up.

local PROBE_MS = 600000
local ANSWERS_KEPT_S = 3600

local function has_pauses() return exists(key('pauses')) end

-- Returns the account and the model, as digests.
local function payer_of(worker, backend, choice)
  return string.match(get(key('payers', worker), backend .. ' ' .. (choice or '')) or '', '(%S+) (%S+)')
end

local function pause_names(worker, backend, choice)
  local account, model = payer_of(worker, backend, choice)
  if not account then return {} end
  return {account, account .. '/' .. model, account .. '@' .. worker}
end

-- The longest pause that such work would meet on that worker: {name, ends, probe_at, backend, code, text, is_final?}.
local function pause_of(worker, backend, choice)
  local longest
  for _, name in ipairs(pause_names(worker, backend, choice)) do
    local ends = score_of(key('pauses'), name)
    if ends > now and (not longest or ends > longest.ends) then
      longest = cjson.decode(get(key('pauses', 'about'), name))
      longest.name, longest.ends = name, ends
    end
  end
  return longest
end

-- Work that a final refusal holds up is claimed all the same, to fail it.
local function holds_up(pause) return pause ~= nil and not pause.is_final and pause.probe_at > now end

local function set_pause(name, ends, about)
  about.probe_at = now + PROBE_MS
  call('ZADD', key('pauses'), math.max(ends, score_of(key('pauses'), name)), name)
  write(key('pauses', 'about'), {[name] = cjson.encode(about)})
end

local function lift_pause(name)
  call('HDEL', key('pauses', 'about'), name)
  return call('ZREM', key('pauses'), name) == 1
end

-- A limit may end before its time, so now and then one attempt finds out.
local function let_probe(run, id, pause)
  set_pause(pause.name, pause.ends, {backend = pause.backend, code = pause.code, text = pause.text})
  write(ws_key(run, id), {probes = pause.name})
end

-- A model has answered this workstream.
local function note_answer(run, id)
  if call('EXISTS', key('pauses'), key('answers')) == 0 then return end
  local ws = read(ws_key(run, id), 'probes', 'worker', 'backend', 'choice')
  if ws.probes then lift_pause(ws.probes) end
  write(ws_key(run, id), {probes = false})
  local account, model = payer_of(ws.worker, ws.backend, ws.choice)
  if account and exists(key('answers')) then write(key('answers'), {[account .. '/' .. model] = now}) end
end

-- Whether a model has answered others since `since`. Answers are noted for an hour after this is asked.
local function has_answered(account, model, since)
  call('HSETNX', key('answers'), account .. '/' .. model, 0)
  call('EXPIRE', key('answers'), ANSWERS_KEPT_S)
  return number(key('answers'), account .. '/' .. model) > since
end

local function workers_for(run, backend)
  if is_local(run, backend) then return {get(run_key(run), 'local_worker')} end
  local found = {}
  for _, name in ipairs(call('ZRANGEBYSCORE', key('workers', 'alive'), now, '+inf')) do
    local info = cjson.decode(get(key('workers'), name))
    if info.run == cjson.null and info.logins[backend] then table.insert(found, name) end
  end
  return found
end

-- The pause that ends first, if every worker for that work has one.
local function pause_everywhere(run, backend, choice)
  local first
  for _, worker in ipairs(workers_for(run, backend)) do
    local pause = pause_of(worker, backend, choice)
    if not pause then return nil end
    if not first or pause.ends < first.ends then first = pause end
  end
  return first
end

local function choices_of(run)
  local choices = call('SMEMBERS', run_key(run, 'choices'))
  if #choices == 0 then return {''} end
  return choices
end

-- Returns whether there was any.
local function lift_pauses_of(run)
  local names = call('SMEMBERS', run_key(run, 'pauses'))
  call('DEL', run_key(run, 'pauses'))
  for backend in words(has_pauses() and get(run_key(run), 'backends') or '') do
    for _, worker in ipairs(workers_for(run, backend)) do
      for _, choice in ipairs(choices_of(run)) do
        for _, name in ipairs(pause_names(worker, backend, choice)) do table.insert(names, name) end
      end
    end
  end
  local is_lifted = false
  for _, name in ipairs(names) do is_lifted = lift_pause(name) or is_lifted end
  return is_lifted
end

-- Returns what holds up a run's ready work: each is a pause, with the `backend` and `choice` that meet it, and whether the
-- next workstream of that backend does.
operation('pauses_of_run', 'run', function(args)
  local found = {}
  for backend in words(has_pauses() and get(run_key(args.run), 'backends') or '') do
    local first = first_of(key('ready', backend, args.run))
    for _, choice in ipairs(first and choices_of(args.run) or {}) do
      local pause = pause_everywhere(args.run, backend, choice)
      if pause then
        pause.backend, pause.choice = backend, choice
        pause.is_next = (get(ws_key(args.run, first), 'choice') or '') == choice
        table.insert(found, pause)
      end
    end
  end
  return found
end)

-- Returns every pause, with its `name` and the time that is `left`.
operation('pauses', '', function()
  local found = {}
  for index, name in ipairs(call('ZRANGEBYSCORE', key('pauses'), '(' .. now, '+inf')) do
    found[index] = cjson.decode(get(key('pauses', 'about'), name))
    found[index].name, found[index].left = name, score_of(key('pauses'), name) - now
  end
  return found
end)
