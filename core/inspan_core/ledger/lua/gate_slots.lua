-- How many gate runs of a run may go at once, and which may go side by side.

local function most_gate_runs(run)
  if get(run_key(run), 'takes_turns') then return 1 end
  return tonumber(cjson.decode(get(run_key(run), 'settings')).gate_slots) or math.huge
end

-- Two green runs of the same gates, in step on one worker, show that those gates do not collide.
local IN_STEP_SHARE = 0.15
local GREENS_KEPT = 8
local SHORTEST_PROOF_MS = 500

local function note_green(run, trial, gates_ms)
  if gates_ms < SHORTEST_PROOF_MS then return end
  local this = {gates = trial.gate_set, worker = trial.worker, began = now - gates_ms, ended = now}
  local greens = cjson.decode(get(run_key(run), 'last_greens') or '[]')
  for _, other in ipairs(greens) do
    local apart_ms = math.max(math.abs(this.began - other.began), now - other.ended)
    if other.gates == this.gates and other.worker == this.worker and apart_ms <= IN_STEP_SHARE * gates_ms then
      call('SADD', run_key(run, 'side_by_side'), trial.gate_set)
    end
  end
  table.insert(greens, 1, this)
  greens[GREENS_KEPT + 1] = nil
  write(run_key(run), {last_greens = cjson.encode(greens)})
end

local function may_collide(run, one, other)
  return one.gate_set ~= other.gate_set or call('SISMEMBER', run_key(run, 'side_by_side'), one.gate_set or '') == 0
end

-- What is going in this run, and in other runs of the same repository: each is {run, holder, gate_set?, careful?}.
local function neighbours(run, source)
  local found, runs = {}, {run}
  for _, other in ipairs(source and call('SMEMBERS', key('gating')) or {}) do
    if other ~= run then table.insert(runs, other) end
  end
  for _, its_run in ipairs(runs) do
    for _, holder in ipairs(call('HKEYS', run_key(its_run, 'gate_slots'))) do
      local neighbour = cjson.decode(get(run_key(its_run, 'gate_slots'), holder))
      neighbour.run, neighbour.holder = its_run, holder
      if its_run == run or neighbour.source == source then table.insert(found, neighbour) end
    end
  end
  return found
end

-- Whether the next trial of another run has been waiting to run alone since before `wanted` came.
local function must_make_way(run, wanted)
  for _, other in ipairs(wanted.source and call('SMEMBERS', key('gating')) or {}) do
    local first = other ~= run and first_of(run_key(other, 'trials', 'waiting'))
    local its = first and read(trial_key(other, first), 'careful', 'source', 'offered', 'tried') or {}
    local is_older = its.careful and not its.tried and tonumber(its.offered) < tonumber(wanted.offered)
    if is_older and its.source == wanted.source and #gate_workers(other) > 0 then return true end
  end
  return false
end

-- `wanted` is {gate_set?, careful?, source?, offered?}. A careful run goes beside none that it may collide with.
local function has_gate_slot(run, wanted)
  if call('HLEN', run_key(run, 'gate_slots')) >= most_gate_runs(run) or must_make_way(run, wanted) then return false end
  for _, other in ipairs(neighbours(run, wanted.source)) do
    if (wanted.careful or other.careful) and may_collide(run, wanted, other) then return false end
  end
  return true
end

local function mark_crowded(run, holder, field)
  local trial = string.match(holder, '^trial (%d+)')
  if trial then write(trial_key(run, trial), {[field] = 1}) end
end

-- Whether a trial ran beside one that it may collide with, by all that is known now.
local function was_crowded(run, trial)
  local stored = read(trial_key(run, trial), 'gate_set', 'beside_same', 'beside_other')
  return stored.beside_other ~= nil or (stored.beside_same ~= nil and may_collide(run, stored, stored))
end

local function take_gate_slot(run, holder, wanted)
  for _, other in ipairs(neighbours(run, wanted.source)) do
    local field = 'beside_other'
    if wanted.gate_set == other.gate_set then field = 'beside_same' end
    mark_crowded(run, holder, field)
    mark_crowded(other.run, other.holder, field)
  end
  local stored = cjson.encode({gate_set = wanted.gate_set, careful = wanted.careful, source = wanted.source})
  write(run_key(run, 'gate_slots'), {[holder] = stored})
end

-- For a workstream with nothing to land, whose gates run in its attempt. It has the slot until that ends.
-- A candidate's do too. One that asks again with `is_careful` gives its slot up, and waits until it is alone.
leased_operation('ask_for_gate_slot', 'is_careful', function(run, id, args)
  local wanted, held = {careful = args.is_careful or nil}, get(run_key(run, 'gate_slots'), 'ws ' .. id)
  if held and (cjson.decode(held).careful or not wanted.careful) then return {is_granted = true} end
  if held then free_gate_slot(run, 'ws ' .. id) end
  local next_trial = first_of(run_key(run, 'trials', 'waiting'))
  if next_trial and get(trial_key(run, next_trial), 'careful') then return {} end -- or it might never be alone
  if not has_gate_slot(run, wanted) then return {} end
  take_gate_slot(run, 'ws ' .. id, wanted)
  return {is_granted = true}
end)

leased_operation('take_turns', '', function(run)
  write(run_key(run), {takes_turns = 1})
  warn(run, because('gates_collide', 'Gates that were red side by side are green alone, so they now take turns.'))
end)
