-- Limits on spending.

local function is_reached(spent, limit)
  return limit ~= nil and tonumber(spent or 0) >= tonumber(limit)
end

local function budget_is_spent(whose, budget, what)
  local text = '%s budget of $%g is spent: `inspan retry %s --budget USD` raises it'
  return because('budget_spent', string.format(text, whose, tonumber(budget), what))
end

-- Return which limit a workstream has reached, as a reason; nothing if it may go on. Its limits cover its candidates.
local function overspent(run, id)
  id = get(ws_key(run, id), 'rival_of') or id
  local whole = read(run_key(run), 'cost', 'budget')
  if is_reached(whole.cost, whole.budget) then return budget_is_spent("the run's", whole.budget, run) end
  local ws = read(ws_key(run, id), 'cost', 'budget', 'tokens', 'max_tokens')
  if is_reached(ws.cost, ws.budget) then return budget_is_spent('its', ws.budget, run .. ' ' .. id) end
  if is_reached(ws.tokens, ws.max_tokens) then
    return because('tokens_spent', 'its max_tokens of ' .. ws.max_tokens .. ' are spent')
  end
end
