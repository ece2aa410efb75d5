-- The ledger's operations on facts. Their keys are in ledger/lua/schema.lua.

local MOST_ORIGINS = 10
local MOST_ENTITIES = 100

local function facts_log(namespace) return key('facts', 'log', namespace) end
local function facts_ids(namespace) return key('facts', 'ids', namespace) end
local function pending_of(run, id) return '@' .. run .. '/' .. id end
local function drop_facts(namespace) call('UNLINK', facts_log(namespace), facts_ids(namespace)) end

-- Delete a fact's entry, and return its fields.
local function take_fact(namespace, id)
  local entry = get(facts_ids(namespace), id)
  if not entry then return nil end
  local fields = call('XRANGE', facts_log(namespace), entry, entry)[1][2]
  call('XDEL', facts_log(namespace), entry)
  call('HDEL', facts_ids(namespace), id)
  return fields
end

local function origins_of(fact)
  local own = {source = fact.source, at = fact.at, run = fact.run, workstream = fact.workstream, backend = fact.backend}
  return {own, unpack(fact.earlier or {})}
end

-- In this function and the next, an empty list is nil: cjson would write it as an object.
local function merged_entities(fact, other)
  local entities = fact.entities or {}
  local is_named = set_of(entities)
  for _, name in ipairs(other.entities or {}) do
    if not is_named[name] and #entities < MOST_ENTITIES then table.insert(entities, name) end
  end
  if #entities > 0 then return entities end
end

-- The origins of both but for the fact's own, latest first.
local function earlier_origins(fact, other)
  local origins, seen = {}, {}
  for _, duplicate in ipairs({fact, other}) do
    for _, origin in ipairs(origins_of(duplicate)) do
      local name = origin.at .. (origin.source or '')
      if not seen[name] then table.insert(origins, origin) end
      seen[name] = true
    end
  end
  table.remove(origins, 1)
  table.sort(origins, function(one, another) return one.at > another.at end)
  if #origins > 0 then return {unpack(origins, 1, math.min(#origins, MOST_ORIGINS))} end
end

-- Of two duplicates the later stands, but a former value only where it corrects what the same text was taken to say.
local function outranks(old, new)
  if old.at == new.at and old.source == new.source then return false end
  if old.former ~= new.former then return new.former end
  return old.at > new.at
end

-- The duplicate that stands gains what only the other has. A field at its default is left out: so no kind is a
-- fact, which outranks a passage, and no confidence is the highest.
local function merge_facts(fact, other)
  if outranks(other, fact) then fact, other = other, fact end
  if other.entity and not fact.attribute then fact.entity, fact.attribute = other.entity, other.attribute end
  if not fact.passage then fact.passage = other.passage end
  if not other.kind then fact.kind = nil end
  if fact.confidence and other.confidence then
    fact.confidence = math.max(fact.confidence, other.confidence)
  else
    fact.confidence = nil
  end
  fact.entities = merged_entities(fact, other)
  fact.earlier = earlier_origins(fact, other)
  return fact
end

-- Append an entry: 'fact' and its JSON, then an embedder and its vector, if any. Returns the fact as it now stands.
local function put_fact(namespace, fields)
  local fact = cjson.decode(fields[2])
  local old = take_fact(namespace, fact.id)
  if old then
    fields[2] = cjson.encode(merge_facts(fact, cjson.decode(old[2])))
    if not fields[3] then fields[3], fields[4] = old[3], old[4] end
  end
  call('HSET', facts_ids(namespace), fact.id, call('XADD', facts_log(namespace), '*', unpack(fields)))
  return fields[2]
end

-- From ARGV[3] on come pairs of a fact and its vector. Under a lease, they are pending. Returns them as they now stand.
operation('remember', 'namespace embedder? lease?', function(args)
  local namespace, stored = args.namespace, {}
  if args.lease then
    if not is_valid(args.lease) then return false end
    write(ws_key(args.lease.run, args.lease.id), {memory = namespace})
    namespace = pending_of(args.lease.run, args.lease.id)
  elseif not has_room then
    return false
  end
  for index = 3, #ARGV, 2 do
    local fields = {'fact', ARGV[index]}
    if args.embedder then fields[3], fields[4] = args.embedder, ARGV[index + 1] end
    table.insert(stored, put_fact(namespace, fields))
  end
  return stored
end)

-- A fact takes with it the passage that it was drawn from, and its line in the result of each run that stored it.
operation('forget', 'namespace ids', function(args)
  local forgotten = {}
  for _, id in ipairs(args.ids) do
    local fields = take_fact(args.namespace, id)
    if fields then
      local fact = cjson.decode(fields[2])
      call('XADD', facts_log(args.namespace), '*', 'forget', id)
      for _, origin in ipairs(origins_of(fact)) do
        if origin.run and origin.workstream then
          call('ZREM', run_key(origin.run, 'facts', origin.workstream), fact.text)
          call('ZREM', run_key(origin.run, 'facts', string.match(origin.workstream, '[^@]*')), fact.text) -- a winner's
        end
      end
      if fact.passage then table.insert(args.ids, fact.passage) end
      table.insert(forgotten, id)
    end
  end
  return forgotten
end)

operation('clear_facts', 'namespace', function(args) drop_facts(args.namespace) end)

local function move_facts(from, to)
  for _, entry in ipairs(call('XRANGE', facts_log(from), '-', '+')) do put_fact(to, entry[2]) end
  drop_facts(from)
end

function contests.move_facts(run, from, to) move_facts(pending_of(run, from), pending_of(run, to)) end

-- Of its candidates, only the winner's count.
table.insert(on_done, function(run, id)
  local ws = read(ws_key(run, id), 'memory', 'winner')
  if not ws.memory then return end
  if ws.winner then move_facts(pending_of(run, id .. '@' .. ws.winner), ws.memory) end
  move_facts(pending_of(run, id), ws.memory)
end)

-- Facts that are still pending go with their run.
table.insert(on_delete, function(run, id) drop_facts(pending_of(run, id)) end)
