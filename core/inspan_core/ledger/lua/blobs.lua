-- Blobs: bundles, conversations, copied files and jobs, each named for its content. The content is written first, a
-- chunk in each call, so that no call keeps Redis from the leases for long. The operation that names it then keeps it.

local UNNAMED_S = 3600

-- Small blobs come with the operation that names them: NAME -> content. main.lua fills this in.
local attached = {}

local function retain(run, name)
  local blob = run_key(run, 'blob', name)
  if not exists(blob) then call('RPUSH', blob, attached[name]) end
  call('PERSIST', blob)
  call('HINCRBY', run_key(run, 'blobs'), name, 1)
end

local function release(run, name)
  if call('HINCRBY', run_key(run, 'blobs'), name, -1) > 0 then return end
  call('HDEL', run_key(run, 'blobs'), name)
  call('UNLINK', run_key(run, 'blob', name))
end

-- Have a field name a blob, or with no name delete the field. A blob goes with the last field that names it.
local function set_blob(run, hash, field, name)
  local earlier = get(hash, field)
  if name then retain(run, name) end
  if name or earlier then write(hash, {[field] = name or false}) end
  if earlier then release(run, earlier) end
end

local function set_bundle(run, commit, name) set_blob(run, run_key(run, 'bundles'), commit, name) end

-- `work` is {commit?, bundle?, tree?, start, parents, message, notes}. It takes the place of the workstream's last.
local function save_work(run, id, work)
  local ws = ws_key(run, id)
  local earlier = get(ws, 'work')
  if work.commit then set_bundle(run, work.commit, work.bundle) end
  if earlier and earlier ~= work.commit then set_bundle(run, earlier, nil) end
  write(ws, {work = work.commit or false, tree = work.tree or false, start = work.start, parents = work.parents})
  write(ws, {message = work.message, work_notes = work.notes})
end

-- Add ARGV[3] to an upload, which becomes the blob with its last chunk. The first of two writers wins, so a reader
-- never sees a mix. Returns 'stored' or 'more'; or 'full', or 'lost' where Redis no longer has the earlier chunks.
operation('put_chunk', 'owner name upload index is_last lease?', function(args)
  if args.lease and not is_valid(args.lease) then return false end
  local blob, upload = key(args.owner, 'blob', args.name), key(args.owner, 'upload', args.upload)
  if exists(blob) then
    call('UNLINK', upload)
    return 'stored'
  end
  if not has_room and not args.lease then return 'full' end

  local chunks = call('LLEN', upload)
  if chunks < args.index then return 'lost' end
  if chunks == args.index then call('RPUSH', upload, ARGV[3]) end -- else this call is a repeat
  call('EXPIRE', upload, UNNAMED_S)
  if not args.is_last then return 'more' end

  call('RENAME', upload, blob)
  if args.lease then call('HSETNX', key(args.owner, 'blobs'), args.name, 0) end -- so that it goes with its run
  return 'stored'
end)
