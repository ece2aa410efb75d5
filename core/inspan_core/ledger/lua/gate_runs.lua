-- Gate runs. All are kept, and those in a clean checkout can be asked for by their subject: tree, gate and setup.

-- Note that a workstream went back for the gate run at `place`.
local function blame(run, id, place)
  local blamed = run_key(run, 'gate_runs', 'blamed')
  write(blamed, {[id] = (get(blamed, id) or '') .. ' ' .. place})
end

-- `entry` is JSON: PastGateRun. `token` is its own, so that a repeat of this call adds no second one.
leased_operation('record_gate_run', 'entry token subject? is_blamed?', function(run, id, args)
  local leased = run_key(run, args.lease.kind, id)
  if get(leased, 'reported') == args.token then return end
  write(leased, {reported = args.token})
  local place = call('RPUSH', run_key(run, 'gate_runs'), args.entry) - 1
  if args.subject then call('HSET', run_key(run, 'gate_runs', 'clean'), args.subject, place) end
  if args.is_blamed then blame(run, id, place) end
end)
