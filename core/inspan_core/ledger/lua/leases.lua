-- A lease is the right to run one workstream (its kind is 'ws') or one trial ('trial'), or to land on one branch ('branch').

local function lease_name(run, kind, id) return run .. ' ' .. kind .. ' ' .. id end
local function is_valid(lease) return get(run_key(lease.run, lease.kind, lease.id), 'token') == lease.token end
local function renew(lease, lease_ms) call('ZADD', key('leases'), now + lease_ms, lease_name(lease.run, lease.kind, lease.id)) end

local function grant(lease, worker, lease_ms)
  write(run_key(lease.run, lease.kind, lease.id), {token = lease.token, worker = worker})
  renew(lease, lease_ms)
end

local function revoke(run, kind, id)
  local leased = run_key(run, kind, id)
  call('HDEL', key('tokens'), get(leased, 'token') or '')
  call('HDEL', leased, 'token', 'stop', 'stop_code', 'reported')
  call('ZREM', key('leases'), lease_name(run, kind, id))
end

-- An operation that does nothing, and returns false, for a worker that has lost its lease.
-- Its body is called with the run, the id of the workstream or branch, and the arguments.
local function leased_operation(name, arguments, body)
  if name ~= ARGV[1] then return end
  operation(name, 'lease ' .. arguments, function(args)
    if not is_valid(args.lease) then return false end
    local reply = body(args.lease.run, args.lease.id, args)
    if reply == nil then return true end
    return reply
  end)
end

-- A signal only brings the next heartbeat forward, so a user who may not publish loses a second and no more.
local function signal(worker) redis.pcall('PUBLISH', key('signals', worker), '') end

-- A running attempt is only told to stop: it still has to save its work, and no second one may start beside it.
local function interrupt(run, id, fields)
  write(ws_key(run, id), fields)
  signal(get(ws_key(run, id), 'worker'))
end
