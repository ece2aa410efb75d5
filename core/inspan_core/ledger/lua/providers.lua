-- What follows when a provider refuses an attempt, and how a worker says who pays for one.

local PROBATION_MS = 300000
local FOR_GOOD_MS = 1e12
local MOST_FUTILE_PAUSES = 3
local MOST_OUTAGES = 50

local function wait_out(run, id, name, wait_ms, about, reason)
  about.backend, about.code, about.text = get(ws_key(run, id), 'backend'), reason.code, reason.text
  if name then
    set_pause(name, now + wait_ms, about)
    call('SADD', run_key(run, 'pauses'), name)
  end
  incident(run, id, reason)
  move(run, id, 'ready', reason)
  reroute()
end

-- A pause costs no attempt, unless waiting seems not to be the cure: an outage that only this workstream meets, or that
-- has lasted for hours; or an agent that cannot resume, and pays its way to the same limit each time.
function VERDICTS.pause(run, id, outcome)
  local ws = read(ws_key(run, id), 'worker', 'backend', 'choice', 'paused')
  local account, model = payer_of(ws.worker, ws.backend, ws.choice)
  local times, is_outage = call('HINCRBY', ws_key(run, id), 'rate_limits', 1), outcome.reason.code == 'outage'
  write(ws_key(run, id), {paused = now})
  local is_alone = is_outage and account and has_answered(account, model, tonumber(ws.paused) or now)
  if ((is_alone or outcome.is_wasted) and times >= MOST_FUTILE_PAUSES) or (is_outage and times >= MOST_OUTAGES) then
    return charge(run, id, because('agent_error', outcome.reason.text))
  end
  local name = account
  if account and outcome.is_about_model then name = account .. '/' .. model end
  wait_out(run, id, name, outcome.wait_s * 1000, {}, outcome.reason)
end

-- A standing worker tries the login again later. A run's own worker is all that the run has, so there it is final.
function VERDICTS.refused(run, id, outcome)
  local ws = read(ws_key(run, id), 'worker', 'backend', 'choice')
  local account, is_final = payer_of(ws.worker, ws.backend, ws.choice), is_local(run, ws.backend)
  local wait_ms = is_final and FOR_GOOD_MS or PROBATION_MS
  wait_out(run, id, account and account .. '@' .. ws.worker, wait_ms, {is_final = is_final or nil}, outcome.reason)
end

-- This backend will never take the workstream's request. Another of its backends may.
function VERDICTS.unserved(run, id, outcome)
  local ws = read(ws_key(run, id), 'backend', 'backends', 'refused_by')
  ws.refused_by = (ws.refused_by or '') .. ' ' .. ws.backend
  if #backends_left(ws) == 0 then return fail(run, id, outcome.reason) end
  write(ws_key(run, id), {refused_by = ws.refused_by})
  incident(run, id, outcome.reason)
  move(run, id, 'ready', outcome.reason)
end

-- `payer` is "ACCOUNT MODEL". If a pause holds that up, the claim is given back, and this returns {is_given_back}.
leased_operation('name_payer', 'payer', function(run, id, args)
  local ws = read(ws_key(run, id), 'worker', 'backend', 'choice')
  write(key('payers', ws.worker), {[ws.backend .. ' ' .. (ws.choice or '')] = args.payer})
  local found = pause_of(ws.worker, ws.backend, ws.choice)
  if not found then return {} end
  if not holds_up(found) and not found.is_final then
    let_probe(run, id, found)
    return {}
  end
  call('SADD', run_key(run, 'pauses'), found.name)
  give_back(run, id)
  reroute()
  return {is_given_back = true}
end)
