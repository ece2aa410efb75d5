-- What Redis has of a user's repository: bundles that each need earlier ones, and Git LFS files. A run holds the blobs
-- that were sent for it, and with them all that they need. What no run holds expires.

local SENDING_MS = 600 * 1000

local function repo_key(source, ...) return key('repo', source, ...) end

local function entry_of(source, name)
  local stored = get(repo_key(source, 'catalog'), name)
  return stored and cjson.decode(stored)
end

-- Whether a blob is there with all that it needs. `known` has the answers so far.
local function is_whole(source, name, known)
  if known[name] == nil then
    local entry = entry_of(source, name)
    known[name] = entry ~= nil and exists(repo_key(source, 'blob', name))
    for need in words(entry and entry.needs) do known[name] = known[name] and is_whole(source, need, known) end
  end
  return known[name]
end

local function are_whole(source, names)
  local known = {}
  for name in words(names) do
    if not is_whole(source, name, known) then return false end
  end
  return true
end

-- Nothing of a repository expires while a client is sending it: that builds on blobs which no run may hold yet.
local function go_on_sending(args)
  call('SADD', key('repos'), args.source)
  call('ZADD', repo_key(args.source, 'senders'), now + SENDING_MS, args.sender)
end

-- Returns the catalog: each entry with its name, `is_there` and `is_whole`.
operation('begin_sending', 'source sender', function(args)
  go_on_sending(args)
  local entries, known = {}, {}
  for index, name in ipairs(call('HKEYS', repo_key(args.source, 'catalog'))) do
    local entry = entry_of(args.source, name)
    entries[index] = {
      name = name, sent = entry.sent, is_commit = entry.is_commit, depth = entry.depth,
      is_there = exists(repo_key(args.source, 'blob', name)), is_whole = is_whole(args.source, name, known),
    }
  end
  return entries
end)

-- Give an uploaded blob its name. Two clients may send one commit on different bundles, so content and `needs` go
-- together, and the first that is whole wins. Returns false if Redis has lost the upload or something that it needs.
operation('keep_repository_blob', 'source sender upload name needs is_commit depth', function(args)
  go_on_sending(args)
  local upload, blob = repo_key(args.source, 'blob', args.upload), repo_key(args.source, 'blob', args.name)
  if is_whole(args.source, args.name, {}) then
    call('UNLINK', upload)
    return true
  end
  if not exists(upload) or not are_whole(args.source, args.needs) then return false end
  call('RENAME', upload, blob)
  call('PERSIST', blob)
  local entry = {needs = args.needs, sent = now, is_commit = args.is_commit, depth = args.depth}
  call('HSET', repo_key(args.source, 'catalog'), args.name, cjson.encode(entry))
  return true
end)

-- The run may be yet to come: its sender stands in for it until then. Returns false if Redis has lost one of `names`.
operation('hold_repository_blobs', 'source sender run names', function(args)
  go_on_sending(args)
  if not are_whole(args.source, args.names) then return false end
  local held = get(repo_key(args.source, 'holders'), args.run) or ''
  for name in words(args.names) do
    if not has_word(held, name) then held = held .. ' ' .. name end
  end
  call('HSET', repo_key(args.source, 'holders'), args.run, held)
  return true
end)

operation('end_sending', 'source sender', function(args) call('ZREM', repo_key(args.source, 'senders'), args.sender) end)

local function mark_needed(source, names, needed)
  for name in words(names) do
    if not needed[name] then
      needed[name] = true
      local entry = entry_of(source, name)
      mark_needed(source, entry and entry.needs, needed)
    end
  end
end

local function needed_by_runs(source)
  local holders, needed = repo_key(source, 'holders'), {}
  for _, run in ipairs(call('HKEYS', holders)) do
    if exists(run_key(run)) then mark_needed(source, get(holders, run), needed) else call('HDEL', holders, run) end
  end
  return needed
end

-- Delete what no run has needed for `idle_ms`; in a full Redis, all that none needs.
operation('expire_repository_blobs', 'source idle_ms', function(args)
  local source = args.source
  local catalog, unneeded = repo_key(source, 'catalog'), repo_key(source, 'unneeded')
  call('ZREMRANGEBYSCORE', repo_key(source, 'senders'), '-inf', now)
  if exists(repo_key(source, 'senders')) then return end

  local needed = needed_by_runs(source)
  for _, name in ipairs(call('HKEYS', catalog)) do
    local since = tonumber(get(unneeded, name)) or now
    if needed[name] then
      call('HDEL', unneeded, name)
    elseif has_room and now - since < args.idle_ms then
      call('HSETNX', unneeded, name, now)
    else
      call('UNLINK', repo_key(source, 'blob', name))
      call('HDEL', catalog, name)
      call('HDEL', unneeded, name)
    end
  end
  if not exists(catalog) and not exists(repo_key(source, 'holders')) then call('SREM', key('repos'), source) end
end)
