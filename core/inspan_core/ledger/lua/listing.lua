-- Runs at a glance. Of a run's workstreams, only its chores and the first one's title are read.

-- Returns each repository once, however many of the run's branches it has.
local function sources_of(run)
  local sources, seen = {}, {}
  for number = 1, branch_count(run) do
    local source = cjson.decode(get(branch_key(run, number), 'branch')).source
    if not seen[source.key] then sources[#sources + 1] = source end
    seen[source.key] = true
  end
  return sources
end

-- As in run_view.py, a chore that has ended well with no agent is not shown.
local function counts_of(run)
  local counts = {}
  for state in pairs(LEGAL_MOVES) do counts[state] = tonumber(get(run_key(run), 'n:' .. state)) end
  for id in words(get(run_key(run), 'chores')) do
    local chore = read(ws_key(run, id), 'state', 'answer', 'tokens')
    local had_an_agent = chore.answer or tonumber(chore.tokens or 0) > 0
    if (chore.state == 'done' or chore.state == 'dropped') and not had_an_agent then
      counts[chore.state] = counts[chore.state] - 1
    end
  end
  return counts
end

-- Returns a row for each of `runs` that is still there. One of `check --gate` has no workstream, and is left out.
operation('list_runs', 'runs', function(args)
  local rows = {}
  for _, run in ipairs(args.runs) do
    local first = call('LINDEX', run_key(run, 'ids'), 0)
    if first then
      local row = read(
        run_key(run), 'state', 'created', 'ended', 'cost', 'priced', 'job_file', 'submitted_in', 'submitted_on')
      row.id, row.changed = run, score_of(key('runs', 'all'), run)
      row.title, row.sources, row.counts = get(ws_key(run, first), 'title'), sources_of(run), counts_of(run)
      rows[#rows + 1] = row
    end
  end
  return rows
end)
