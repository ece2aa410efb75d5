-- What happened in a run. run/event.py lists the kinds, and run/reason.py the codes.

local MOST_INCIDENT_CHARACTERS = 4000
local ABOUT_STATES = {state = true, run = true, incident = true, warning = true}

local function because(code, text) return {code = code, text = text} end

-- An event is {kind, ws, state, attempt, trial, works}, with a `text` or a `reason`. All but `kind` may be left out.
local function emit(run, event)
  local reason = event.reason or {text = event.text}
  local fields = {'kind', event.kind, 'ws', event.ws or '', 'text', reason.text or '', 'state', event.state or ''}
  if reason.code then
    table.insert(fields, 'code')
    table.insert(fields, reason.code)
  end
  for _, name in ipairs({'attempt', 'trial', 'works'}) do
    if event[name] then
      table.insert(fields, name)
      table.insert(fields, event[name])
    end
  end
  local id = call('XADD', run_key(run, 'events'), '*', unpack(fields))
  if ABOUT_STATES[event.kind] then call('XADD', run_key(run, 'states'), id, unpack(fields)) end
end

-- A run gives each warning once.
local function warn(run, reason, id)
  if call('SADD', run_key(run, 'warnings'), reason.text) == 1 then emit(run, {kind = 'warning', ws = id, reason = reason}) end
end

-- Something that the morning's reader should know of, even though the workstream went on.
local function incident(run, id, reason)
  emit(run, {kind = 'incident', ws = id, reason = reason})
  local earlier = get(ws_key(run, id), 'incidents') or ''
  if #earlier < MOST_INCIDENT_CHARACTERS then
    local one_line = string.gsub(reason.text, '%s+', ' ')
    write(ws_key(run, id), {incidents = earlier .. reason.code .. ' ' .. one_line .. '\n'})
  end
end
