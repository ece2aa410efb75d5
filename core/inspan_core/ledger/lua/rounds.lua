-- What a goal's new round, or its end, means for the workstreams that the run has already.

-- Drop what was planned and has come to nothing, so that it fails no run and no retry revives it.
local function drop_undone(run, reason)
  for _, id in ipairs(all_ids(run)) do
    local ws = read(ws_key(run, id), 'state', 'reason', 'commit', 'added', 'chore')
    local is_undone = ENDED[ws.state] and ws.state ~= 'done' and ws.state ~= 'dropped' and not ws.commit
    if is_undone and not (ws.added or ws.chore) then
      drop(run, id, because(reason.code, reason.text .. '. It had ended as ' .. ws.state .. ': ' .. (ws.reason or '')))
    end
  end
end

-- `ending` is as in run/round_end.py. The next round names anew what is to run on the base.
local function end_round(run, review, ending)
  drop_undone(run, ending.reason)
  local branch = get(ws_key(run, review), 'branch')
  if not branch then return end
  call('DEL', branch_key(run, branch, 'base_gates'))
  for _, gate in ipairs(ending.old_gates) do
    call('SREM', branch_key(run, branch, 'gates'), gate)
    call('SREM', branch_key(run, branch, 'contested_gates'), gate)
  end
end

-- Tie new rows to their needs of earlier rounds. Those were done, but a user may have opened one again since.
local function link_to_earlier_needs(run, rows)
  for _, row in ipairs(rows) do
    for need in words(row.fields.needs) do
      local earlier = read(ws_key(run, need), 'state', 'dependants')
      if earlier.state then
        write(ws_key(run, need), {dependants = earlier.dependants and earlier.dependants .. ' ' .. row.id or row.id})
        if ENDED[earlier.state] then row.fields.unmet = row.fields.unmet - 1 end
      end
    end
  end
end
