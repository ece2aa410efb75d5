-- Celery messages that say "this queue has work". Pushing them here makes a wake-up atomic with its cause, and spares
-- producers the import of Celery.

local function is_local(run, backend) return get(run_key(run), 'local:' .. backend) ~= nil end

-- `run` is given only for the queue of that run's own worker.
local function queue_of(backend, run)
  if run then return backend .. '@' .. run end
  return backend
end

local function delete_own_queue(run, backend)
  for _, kombus_prefix in ipairs({'', '_kombu.binding.', '_kombu.binding_permanent.'}) do
    call('UNLINK', key('celery', kombus_prefix .. queue_of(backend, run)))
  end
end

-- The envelope is kombu's, around a task of Celery's message protocol 2.
local function wake(queue, count)
  for _ = 1, count do
    local id = string.format('%d-%d', now, call('HINCRBY', key('upkeep'), 'wakeups', 1))
    call('LPUSH', key('celery', queue), cjson.encode({
      body = 'W1tdLCB7fSwge31d', -- [[], {}, {}]: no arguments
      ['content-type'] = 'application/json',
      ['content-encoding'] = 'utf-8',
      headers = {lang = 'py', task = 'inspan.attempt', id = id},
      properties = {
        body_encoding = 'base64', delivery_tag = id, priority = 0, delivery_info = {exchange = '', routing_key = queue},
      },
    }))
  end
end
