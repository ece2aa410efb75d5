-- How each backend and model has done. scores.py names the counts.

local function add(counts, name, amount) counts[name] = (counts[name] or 0) + (amount or 1) end

local COUNTED = set_of({'done', 'failed'})

-- `entry` is a workstream or a candidate, and `whole` the workstream. What the machine has failed says nothing of an agent,
-- and nor does it where the user has stopped it and landed their own work.
local function score(scores, entry, whole, model)
  if not entry.starts or entry.unfit or not COUNTED[entry.state] then return end
  if entry == whole and whole.by_hand and not entry.went_back then return end
  local name = entry.backend .. ' ' .. model
  local counts = scores[name] or {backend = entry.backend, model = model}
  scores[name] = counts
  local has_landed = whole.commit and not whole.by_hand and (entry == whole or entry.place == tonumber(whole.landed_winner))
  local has_passed = has_landed or (entry.state == 'done' and entry.reason_code ~= 'gate_red_on_base')
  add(counts, 'tried')
  if has_passed and not entry.went_back and tonumber(entry.charged or 0) == 0 then add(counts, 'green_at_once') end
  if entry ~= whole and whole.winner then add(counts, 'contests') end
  if entry ~= whole and entry.place == tonumber(whole.winner) then add(counts, 'wins') end
  if not has_landed then return end
  add(counts, 'landed')
  add(counts, 'landed_s', (entry.ended - entry.started) / 1000)
  if entry.cost and tonumber(entry.unpriced or 0) == 0 then
    add(counts, 'priced')
    add(counts, 'priced_usd', tonumber(entry.cost))
  end
end

local function entry_of(run, id)
  return read(
    ws_key(run, id), 'state', 'reason_code', 'starts', 'unfit', 'backend', 'model', 'went_back', 'charged', 'commit',
    'by_hand', 'winner', 'landed_winner', 'rivals', 'started', 'ended', 'cost', 'unpriced', 'branch', 'chore')
end

local function scores_of(run)
  local scores = {}
  for _, id in ipairs(branch_count(run) > 0 and all_ids(run) or {}) do
    local ws = entry_of(run, id)
    local spec = COUNTED[ws.state] and ws.branch and not ws.chore and cjson.decode(get(ws_key(run, id), 'spec'))
    if spec and spec.expect ~= 'answer' then
      if not ws.rivals then score(scores, ws, ws, ws.model or spec.model or '') end
      for place, candidate in ipairs(contests.candidates(run, id)) do
        local entry = entry_of(run, candidate)
        entry.place = place
        score(scores, entry, ws, entry.model or '')
      end
    end
  end
  return scores
end

-- Those of a run that has ended are kept until it ends again, so that a list of runs need read no workstream.
operation('scores', 'run', function(args)
  local stored = read(run_key(args.run), 'ended', 'scored', 'scores')
  if stored.ended and stored.ended == stored.scored then return cjson.decode(stored.scores) end
  local scores = scores_of(args.run)
  if stored.ended then redis.pcall('HSET', run_key(args.run), 'scored', stored.ended, 'scores', cjson.encode(scores)) end
  return scores
end)
