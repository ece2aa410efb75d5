-- What the gates say of a branch before any waiting work is on it.

-- `red_base` has the places of the gate runs that agents are told of, and `green` each BaseGate that has been green.
leased_operation('report_base', 'red_base green warnings', function(run, branch, args)
  write(branch_key(run, branch), {red_base = args.red_base ~= '' and args.red_base})
  for _, green in ipairs(args.green) do
    call('HDEL', branch_key(run, branch, 'base_gates'), 'gate:' .. green.gate, 'sample')
    if green.is_shared then call('SADD', branch_key(run, branch, 'gates'), green.gate) end
    if not get(branch_key(run, branch), 'head') then write(branch_key(run, branch), {began_green = 1}) end
  end
  for _, warning in ipairs(args.warnings) do warn(run, warning) end
end)

-- No work could pass a gate that cannot run, so fail all that has a gate on the branch, before more is spent.
leased_operation('stop_branch', 'reason', function(run, branch, args)
  write(branch_key(run, branch), {stopped = 1})
  for _, id in ipairs(all_ids(run)) do
    local ws = read(ws_key(run, id), 'branch', 'gates', 'state', 'stop')
    if ws.branch == branch and ws.gates and not ENDED[ws.state] and not ws.stop then
      if ws.state == 'running' then
        interrupt(run, id, {stop = args.reason.text, stop_code = args.reason.code})
      else
        fail_as_unfit(run, id, args.reason)
      end
    end
  end
  conclude(run)
end)

-- A run of `check --gate` has no workstreams, and ends when each branch has its `findings`: JSON, BaseFinding.
leased_operation('end_base_check', 'findings', function(run, branch, args)
  if call('HSETNX', branch_key(run, branch), 'findings', args.findings) == 1 then
    if call('HINCRBY', run_key(run), 'only_base', -1) == 0 then write(run_key(run), {only_base = false}) end
  end
  conclude(run)
end)
