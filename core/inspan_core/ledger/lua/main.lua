-- Check the call, and make it.

-- A full Redis is to refuse a submit, and need not be probed for a read.
local WITHOUT_PROBE = set_of({
  'submit', 'read', 'outline', 'list_runs', 'backends', 'workers', 'gate_backlog', 'awaited_backends', 'pauses',
  'pauses_of_run', 'scores', 'siblings',
})

local function check_arguments(args)
  local declared = {blobs = true, only_read = true}
  for name, is_optional in string.gmatch(called.arguments, '([%w_]+)(%??)') do
    declared[name] = true
    if args[name] == nil and is_optional == '' then error(ARGV[1] .. ' needs the argument ' .. name) end
  end
  for name in pairs(args) do
    if not declared[name] then error(ARGV[1] .. ' has no argument ' .. name) end
  end
end

-- Any operation that names blobs also gets `blobs`: {run, attached, uploaded}. The attached ones follow in ARGV.
-- Returns false if one that was uploaded has gone since, with the last field that named the same content.
local function gather_blobs(blobs)
  for index, name in ipairs(blobs.attached) do attached[name] = ARGV[2 + index] end
  for _, name in ipairs(blobs.uploaded) do
    if not exists(run_key(blobs.run, 'blob', name)) then return false end
  end
  return true
end

local args = cjson.decode(ARGV[2])
if not called then error('there is no operation ' .. ARGV[1]) end
check_arguments(args)
-- A caller says `only_read` until it has proved its rights, so that no operation stops half-way for want of one.
if args.only_read and (ARGV[1] == 'submit' or not WITHOUT_PROBE[ARGV[1]]) then return cjson.encode({would_write = true}) end
if args.blobs and not gather_blobs(args.blobs) then return cjson.encode({blob_is_gone = true}) end
if not WITHOUT_PROBE[ARGV[1]] then probe_for_room() end
return cjson.encode(called.body(args) or false)
