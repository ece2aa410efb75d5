-- Workers. Each sends a heartbeat about once a second, which renews its leases and does the upkeep of the whole fleet.

-- Return the tokens of the leases that are lost, and for each that has to stop, why.
local function renew_all(leases, lease_ms)
  local lost, stops = {}, {}
  for _, lease in ipairs(leases) do
    if is_valid(lease) then
      renew(lease, lease_ms)
      local asked = read(run_key(lease.run, lease.kind, lease.id), 'stop', 'steered')
      if asked.stop then
        stops[lease.token] = because('cancelled', asked.stop)
      elseif asked.steered then
        stops[lease.token] = because('new_note', 'it has a new note')
      end
    else
      table.insert(lost, lease.token)
    end
  end
  return lost, stops
end

local function unexpired(zset)
  call('ZREMRANGEBYSCORE', zset, '-inf', now)
  local members = call('ZRANGE', zset, 0, -1)
  table.sort(members)
  return table.concat(members, ' ')
end

-- If a worker's coming or going, or a pause, has changed what can run, look at the routes again.
local function mend_routes(args)
  if not args.run then
    for _, backend in ipairs(args.backends) do call('ZADD', key('served'), now + args.lease_ms, backend) end
  end
  for _, name in ipairs(due_in(key('pauses'))) do lift_pause(name) end
  local routes = unexpired(key('served')) .. '|' .. unexpired(key('pauses'))
  if routes ~= get(key('upkeep'), 'routes') then
    write(key('upkeep'), {routes = routes})
    reroute()
  end
end

-- Only an empty queue proves that a message is missing: a long one may just be slow.
local function mend_wakeups(args)
  if not has_room then return end
  for _, backend in ipairs(args.backends) do
    local queue = queue_of(backend, args.run)
    if not exists(key('celery', queue)) then
      local ready, unable = 0, 0
      for _, run in ipairs(runs_offered(backend, args.run)) do
        local its_ready = call('ZCOUNT', key('ready', backend, run), '-inf', highest_score_for(args.worker, run))
        if has_pauses() and its_ready > 0 then
          its_ready = first_ready(run, backend, args.worker) and math.min(its_ready, args.slots) or 0
          if its_ready > 0 then unable = call('ZCARD', key('workers', 'alive')) - 1 end
        end
        ready = ready + its_ready
        if its_ready > 0 then unable = math.max(unable, call('SCARD', run_key(run, 'declined'))) end
      end
      -- Redis gives one message to each worker that waits, and one that cannot take the work would use it up.
      if headroom(backend) > 0 then wake(queue, math.min(ready, headroom(backend)) + unable) end
    end
  end
end

-- Return {run, branch} for each branch whose merge queue wants a look, and has no worker at it.
local function branches_to_land(args)
  local found = {}
  for _, name in ipairs(due_in(key('branches', 'due'))) do
    local run, branch = string.match(name, '(%S+) (%S+)')
    local leased = branch_key(run, branch)
    if not get(leased, 'token') and works_for(run, args.run) and not is_left_to_others(run, branch, leased, args.worker) then
      table.insert(found, {run, branch})
    end
  end
  return found
end

local function is_dismissed(args)
  if args.run and get(run_key(args.run), 'local_worker') ~= args.worker then return true end
  return call('SISMEMBER', key('workers', 'draining'), args.worker) == 1
end

-- The wish stands until the worker reports that many slots.
local function slots_wished(args)
  local wished = tonumber(get(key('workers', 'slots'), args.worker))
  if wished ~= args.slots then return wished end
  call('HDEL', key('workers', 'slots'), args.worker)
end

-- `info` is JSON: WorkerInfo. `backends` are those that it takes work for now, `has_room` is about its disk and memory,
-- and `run` is given by a run's own worker.
operation('heartbeat', 'worker lease_ms info backends slots leases has_room run?', function(args)
  call('HSET', key('workers'), args.worker, args.info)
  local orders = {branches = {}, was_alive_until = score_of(key('workers', 'alive'), args.worker)}
  orders.alive_until = now + args.lease_ms
  call('ZADD', key('workers', 'alive'), orders.alive_until, args.worker)
  orders.lost, orders.stops = renew_all(args.leases, args.lease_ms)
  reap(args.lease_ms)
  lapse_questions()
  mend_routes(args)

  orders.slots = slots_wished(args)
  orders.is_dismissed = is_dismissed(args)
  if orders.is_dismissed then return orders end
  mend_wakeups(args)
  if args.has_room then
    orders.branches = branches_to_land(args)
    orders.has_trial = next_trial(args.worker, args.run) ~= nil
  end
  return orders
end)

operation('sign_off', 'worker', function(args) forget_worker(args.worker) end)

operation('drain', 'worker', function(args)
  call('SADD', key('workers', 'draining'), args.worker)
  signal(args.worker)
end)

operation('resize', 'worker slots', function(args)
  call('HSET', key('workers', 'slots'), args.worker, args.slots)
  signal(args.worker)
end)

-- Returns the WorkerInfo of each that is alive.
operation('workers', '', function()
  local found = {}
  for index, worker in ipairs(call('ZRANGEBYSCORE', key('workers', 'alive'), now, '+inf')) do
    found[index] = get(key('workers'), worker)
  end
  return found
end)
