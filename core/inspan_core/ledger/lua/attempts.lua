-- What a worker writes during an attempt, and at its end.

local function log_entry(run, id, index, entry)
  local reason = because(entry.code, entry.text)
  if entry.kind == 'warning' then return warn(run, reason, id) end
  if entry.kind == 'incident' then return incident(run, id, reason) end
  if entry.kind == 'fact' and call('ZADD', run_key(run, 'facts', id), 'NX', now + index / 1000, entry.text) == 0 then return end
  emit(run, {kind = entry.kind, ws = id, reason = reason})
end

-- `news` is as in news.py.
local function record_news(run, id, news)
  local ws = ws_key(run, id)
  for index, entry in ipairs(news.entries) do log_entry(run, id, index, entry) end
  write(ws, {doing = news.doing})
  if news.subscription then write(ws, {subscription = 1}) end
  local backend = get(ws, 'backend')
  if news.unpriced ~= 0 then
    tally(backend, 'unpriced', news.unpriced)
    call('HINCRBY', ws, 'unpriced', news.unpriced)
  end
  if news.cost_usd then
    tally_float(backend, 'cost', news.cost_usd)
    call('HINCRBYFLOAT', ws, 'cost', news.cost_usd)
    call('HINCRBYFLOAT', run_key(run), 'cost', news.cost_usd)
  end
  if news.tokens then
    if news.tokens > 0 then note_answer(run, id) end
    tally(backend, 'tokens', news.tokens)
    call('HINCRBY', ws, 'tokens', news.tokens)
    emit(run, {kind = 'usage', ws = id})
  end
end

-- `token` is the report's own, so that a repeat counts no cost twice. Returns {overspent}, with a reason if it is.
leased_operation('report', 'news token', function(run, id, args)
  if get(ws_key(run, id), 'reported') ~= args.token then record_news(run, id, args.news) end
  write(ws_key(run, id), {reported = args.token})
  if not args.news.tokens then return {} end
  return {overspent = overspent(run, id)}
end)

-- `conversation` is a blob. It and `work` each take the place of the one before; what is left out stays.
local function save(run, id, args)
  local ws = ws_key(run, id)
  if args.work then save_work(run, id, args.work) end
  if args.conversation then
    set_blob(run, ws, 'conversation', args.conversation)
    write(ws, {conversation_backend = get(ws, 'backend')})
  end
end

-- `saved` maps names to what a later attempt can read back.
leased_operation('checkpoint', 'work? conversation? finished? saved?', function(run, id, args)
  save(run, id, args)
  write(ws_key(run, id), {finished = args.finished})
  for name, value in pairs(args.saved or {}) do write(ws_key(run, id), {['saved:' .. name] = value}) end
end)

leased_operation('propose', 'additions', function(run, id, args)
  write(ws_key(run, id), {additions = args.additions})
end)

-- What follows from each verdict. Each is called with the run, the workstream and the outcome.
local VERDICTS = {
  done = complete, land = enqueue, blame = send_to_culprits, pause = pause, refused = refuse_login, unserved = leave_backend,
}

function VERDICTS.again(run, id, outcome) charge(run, id, outcome.reason) end
function VERDICTS.release(run, id, outcome) move(run, id, 'ready', outcome.reason) end
function VERDICTS.fail(run, id, outcome) fail(run, id, outcome.reason) end
function VERDICTS.unfit(run, id, outcome) fail_as_unfit(run, id, outcome.reason) end

local MOST_EXCUSES = 6

function VERDICTS.excused(run, id, outcome)
  incident(run, id, outcome.reason)
  if call('HINCRBY', ws_key(run, id), 'excuses', 1) < MOST_EXCUSES then return move(run, id, 'ready', outcome.reason) end
  local text = MOST_EXCUSES .. ' attempts met a fault of their machine, so it may be the cause. The last: '
  fail_as_unfit(run, id, because(outcome.reason.code, text .. outcome.reason.text))
end

function VERDICTS.ask(run, id, outcome)
  move(run, id, 'asking', outcome.reason)
  call('ZADD', key('questions'), now + outcome.wait_s * 1000, run .. ' ' .. id)
end

-- The verdicts after which an agent would not hear a new note.
local LAST_WORD = {done = true, land = true, ask = true, blame = true}

-- How history.py calls an attempt that ended with each verdict. The others have failed.
local ENDINGS = {
  done = 'succeeded', land = 'succeeded', blame = 'succeeded', ask = 'asked', pause = 'paused', release = 'interrupted',
  excused = 'interrupted',
}

-- Whether an attempt has ended as the gates that it ran itself have said.
local function is_of_gates(outcome)
  return outcome.verdict == 'done' or (outcome.verdict == 'again' and RED_GATE_CODES[outcome.reason.code])
end

-- End an attempt. `outcome` is as in run/outcome.py. `has_spent` says that a model answered before any rate limit.
leased_operation('finish', 'outcome news tips has_spent work? conversation? answer? output?', function(run, id, args)
  local ws, verdict = ws_key(run, id), args.outcome.verdict
  local asked = read(ws, 'stop', 'stop_code', 'steered', 'commit', 'anew', 'old_gates')
  record_news(run, id, args.news)
  save(run, id, args)
  if verdict == 'done' or verdict == 'land' then note_answer(run, id) end -- some agents count no tokens

  local fields = {answer = args.answer, output = args.output, tips = args.tips, feedback = args.outcome.feedback}
  if asked.commit then fields.tips = nil end -- those are of its work that has landed
  fields.doing, fields.steered, fields.probes, fields.ending = false, false, false, ENDINGS[verdict] or 'failed'
  fields.old_gates = false
  local work_stands = verdict == 'release' or args.outcome.work_stands
  if not work_stands or asked.steered then fields.finished = false end
  fields.accepted = verdict == 'land' and not asked.steered and 1
  args.outcome.is_wasted = args.has_spent and not args.conversation -- the next attempt would pay for the same again
  if verdict ~= 'pause' or (args.has_spent and args.conversation) then fields.rate_limits = false end
  write(ws, fields)

  if asked.stop then
    end_stopped(run, id, asked)
  elseif asked.steered and (LAST_WORD[verdict] or asked.anew and verdict == 'fail') then
    move(run, id, 'ready', because('new_note', 'it has a new note'))
  elseif asked.old_gates and not asked.steered and is_of_gates(args.outcome) then
    keep_last_words(run, id)
    move(run, id, 'ready', because('gate_changed', 'its gate has changed'))
  else
    VERDICTS[verdict](run, id, args.outcome)
  end
  conclude(run)
end)
