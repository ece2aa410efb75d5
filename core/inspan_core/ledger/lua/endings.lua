-- What follows when a workstream stops or ends: for its branch, for those that need it, and for its run.

-- Functions of (run, id) that later files add. They are called as a workstream becomes done, before its dependants wake.
local on_done = {}

-- Functions of (run, id) that later files add. They are called for each workstream of a run that is deleted.
local on_delete = {}

-- What follows from each verdict of an attempt: functions of (run, id, outcome) that later files add.
local VERDICTS = {}

-- Put finished work in its branch's merge queue. A gate that only one workstream has needs no look at the base any more.
local function enqueue(run, id)
  local ws = read(ws_key(run, id), 'branch', 'backend', 'tree')
  move(run, id, 'landing')
  write(ws_key(run, id), {accepted_tree = ws.tree})
  call('HSETNX', ws_key(run, id), 'queued', now)
  local place = now
  if get(branch_key(run, ws.branch, 'contested'), id) then place = get(ws_key(run, id), 'queued') end -- others wait for it
  call('ZADD', branch_key(run, ws.branch, 'waiting'), place, id)
  call('HDEL', branch_key(run, ws.branch, 'base_gates'), 'sample')
  write(branch_key(run, ws.branch), {backend = ws.backend})
end

local function waiting_dependants(run, id)
  local found = {}
  for dependant in words(get(ws_key(run, id), 'dependants')) do
    if get(ws_key(run, dependant), 'state') == 'waiting' then table.insert(found, dependant) end
  end
  return found
end

-- Work that had finished goes straight to its merge queue.
local function begin(run, id)
  local ws = read(ws_key(run, id), 'accepted', 'candidates', 'rivals')
  if ws.accepted then return enqueue(run, id) end
  if (ws.candidates or ws.rivals) and contests.begin(run, id) then return end
  if id ~= get(run_key(run), 'runs_last') then move(run, id, 'ready') end
end

-- Count anew what a waiting workstream waits for. `obstacles` gains the state of each need that has ended undone.
local function begin_unless_it_waits(run, id, obstacles)
  local ws, unmet = read(ws_key(run, id), 'needs', 'after'), 0
  for need in words(ws.needs) do
    local state = get(ws_key(run, need), 'state')
    local is_met = state == 'done' or state == 'dropped'
    if not is_met then unmet = unmet + 1 end
    if not is_met and ENDED[state] then obstacles[need] = state end
  end
  for leader in words(ws.after) do
    if not ENDED[get(ws_key(run, leader), 'state')] then unmet = unmet + 1 end
  end
  write(ws_key(run, id), {unmet = unmet})
  if unmet == 0 then begin(run, id) end
end

-- They go on however it has ended. But there is no use in gating a branch again that has not been mended.
local function release_followers(run, id, reason_if_undone)
  for follower in words(get(ws_key(run, id), 'followers')) do
    local ws = read(ws_key(run, follower), 'state', 'after', 'chore')
    if ws.state == 'waiting' and has_word(ws.after, id) then
      if reason_if_undone and ws.chore == 'regate' then
        move(run, follower, 'skipped', reason_if_undone)
      else
        write(ws_key(run, follower), {reason = false, reason_code = false})
        begin_unless_it_waits(run, follower, {})
      end
    end
  end
end

local function wake_dependants(run, id)
  for _, dependant in ipairs(waiting_dependants(run, id)) do
    if call('HINCRBY', ws_key(run, dependant), 'unmet', -1) == 0 then begin(run, dependant) end
  end
  release_followers(run, id)
end

-- Skip all that needs a workstream which has ended in `state`, and all that needs those.
local function skip_dependants(run, id, state)
  local what_happened = 'was ' .. state
  if state == 'failed' then what_happened = 'failed' end
  local reason = because('need_not_done', 'it needs ' .. id .. ', which ' .. what_happened)
  local causes = {id}
  while #causes > 0 do
    local cause = table.remove(causes)
    for _, dependant in ipairs(waiting_dependants(run, cause)) do
      move(run, dependant, 'skipped', reason)
      table.insert(causes, dependant)
    end
    release_followers(run, cause, reason)
  end
end

local function complete(run, id)
  local cleared = {}
  for field in words('feedback note message accepted accepted_tree queued mends after ranking') do cleared[field] = false end
  write(ws_key(run, id), cleared)
  move(run, id, 'done')
  for _, react in ipairs(on_done) do react(run, id) end
  wake_dependants(run, id)
end

-- `state` is failed or cancelled.
local function give_up(run, id, state, reason)
  move(run, id, state, reason)
  skip_dependants(run, id, state)
end

-- For the scorecard. What a workstream does after a contest is its winner's doing.
local function mark_went_back(run, id)
  local winner = get(ws_key(run, id), 'winner')
  write(ws_key(run, winner and id .. '@' .. winner or id), {went_back = 1})
end

local function fail(run, id, reason)
  if not has_word('gate_red_on_base budget_spent tokens_spent', reason.code) and not get(ws_key(run, id), 'unfit') then mark_went_back(run, id) end
  if not contests.fall_back(run, id, reason) then give_up(run, id, 'failed', reason) end
end

-- Fail for the machine's fault, and not the work's.
local function fail_as_unfit(run, id, reason)
  write(ws_key(run, id), {unfit = 1})
  fail(run, id, reason)
end

local DROP_CODES = {dropped = true, removed = true, need_dropped = true}

-- Whoever drops a workstream also drops what cannot do without it. For all else, it is as good as done.
local function end_as_dropped(run, id, reason)
  local state = get(ws_key(run, id), 'state')
  write(ws_key(run, id), {unfit = false})
  move(run, id, 'dropped', reason)
  if not ENDED[state] then wake_dependants(run, id) end
end

local function drop(run, id, reason)
  local state = get(ws_key(run, id), 'state')
  if state == 'running' then
    interrupt(run, id, {stop = reason.text, stop_code = reason.code, reason = 'stopping', reason_code = 'stopping'})
  elseif state == 'dropped' then
    write(ws_key(run, id), {reason = reason.text, reason_code = reason.code})
  else
    end_as_dropped(run, id, reason)
  end
end

-- End a workstream whose attempt was told to stop. `ws` has its `stop`, and a `stop_code` unless that was a cancel.
local function end_stopped(run, id, ws)
  if DROP_CODES[ws.stop_code or ''] then return end_as_dropped(run, id, because(ws.stop_code, ws.stop)) end
  if ws.stop_code then return fail_as_unfit(run, id, because(ws.stop_code, ws.stop)) end
  give_up(run, id, 'cancelled', because('cancelled', ws.stop))
end

local function add_note(run, id, text)
  local earlier = get(ws_key(run, id), 'note')
  if earlier then text = earlier .. '\n\n' .. text end
  write(ws_key(run, id), {note = text, finished = false, accepted = false, accepted_tree = false})
end

-- Give a workstream another attempt, unless it has used them up.
local function charge(run, id, reason)
  mark_went_back(run, id)
  if call('HINCRBY', ws_key(run, id), 'charged', 1) < number(ws_key(run, id), 'attempts') then
    move(run, id, 'ready', reason)
  else
    fail(run, id, reason)
  end
end

local function count(run, ...)
  local fields, total = {}, 0
  for index, state in ipairs({...}) do fields[index] = 'n:' .. state end
  for _, value in ipairs(call('HMGET', run_key(run), unpack(fields))) do total = total + (tonumber(value) or 0) end
  return total
end

-- With nobody waiting for a run, its workers push. A push is done under its branch's lease, so it survives a crash.
-- Returns whether there is any to do.
local function order_pushes(run)
  local is_ordered = false
  for branch = 1, branch_count(run) do
    local stored = read(branch_key(run, branch), 'head', 'published')
    if stored.head and stored.head ~= stored.published then
      write(branch_key(run, branch), {publish = 1})
      alert_branch(run, branch)
      is_ordered = true
    end
  end
  return is_ordered
end

-- Whether all that an ended run has cost is known. It is kept, so that a list of runs need read no workstream.
local function is_priced(run)
  if not get(run_key(run), 'cost') then return false end
  for _, id in ipairs(all_ids(run)) do
    local ws = read(ws_key(run, id), 'starts', 'cost', 'unpriced')
    if (ws.starts and not ws.cost) or tonumber(ws.unpriced or 0) > 0 then return false end
  end
  return true
end

local function final_state(run, stored)
  if count(run, 'failed', 'skipped', 'cancelled') == 0 then return 'done' end
  if stored.cancelled or count(run, 'failed') == 0 then return 'cancelled' end
  return 'failed'
end

-- End the run if nothing in it is open, or start the workstream that runs last if nothing else is.
-- Each operation that can end a workstream calls this last.
local function conclude(run)
  contests.decide()
  local open = count(run, 'waiting', 'ready', 'running', 'asking', 'landing')
  if open > 1 then return end
  local stored = read(run_key(run), 'state', 'cancelled', 'publisher', 'push', 'runs_last', 'only_base')
  if open == 1 then
    local last = stored.runs_last
    if last and get(ws_key(run, last), 'state') == 'waiting' then move(run, last, 'ready') end
    return
  end
  if stored.state ~= 'running' or (stored.only_base and not stored.cancelled) then return end
  local workers_push = stored.publisher == 'worker' and stored.push == '1' and not stored.cancelled
  if workers_push and order_pushes(run) then return end

  local state = final_state(run, stored)
  write(run_key(run), {state = state, ended = now, local_worker = false})
  write(run_key(run), {priced = is_priced(run) and 1})
  call('SREM', key('failover'), run)
  close_merge_queues(run)
  emit(run, {kind = 'run', state = state})
end

-- Undo a claim. It does not count as a start.
local function give_back(run, id, reason)
  local ws = read(ws_key(run, id), 'stop', 'stop_code')
  write(ws_key(run, id), {ending = 'interrupted', steered = false})
  if ws.stop then
    end_stopped(run, id, ws)
  else
    move(run, id, 'ready', reason)
  end
  if call('HINCRBY', ws_key(run, id), 'starts', -1) == 0 then write(ws_key(run, id), {starts = false, started = false}) end
  conclude(run)
end
