-- How much of a merge queue a worker takes at once.

local MOST_IN_BATCH = 200

-- Each lost worker quarters the batch: a smaller one is done before the next fault, and one of one shows who is to blame.
local function batch_size(run, branch)
  return math.max(1, math.floor(MOST_IN_BATCH / 4 ^ number(branch_key(run, branch), 'crashes')))
end
