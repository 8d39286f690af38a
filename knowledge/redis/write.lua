-- Commits and trims, each of which the server runs as one step. It cannot roll
-- back, so every check comes before the first write.
local entries, versions, index, lines, vectors, sizes, used, commits = unpack(KEYS)

local function count(field, n)
  if n ~= 0 and redis.call('HINCRBY', sizes, field, n) == 0 then redis.call('HDEL', sizes, field) end
end

-- An entry's record is "PASSAGES LENGTH", then its lines, each after a line break.
local function resize(path, record, sign)
  local passages, length = record:match('^(%d+) (%d+)')
  local slash = 0
  while slash do
    count('passages ' .. path:sub(1, slash), sign * passages)
    count('length ' .. path:sub(1, slash), sign * length)
    slash = path:find('/', slash + 1, true)
  end
end

local function remove(path)
  local record = redis.call('HGET', lines, path)
  if not record then return end
  for line in record:gmatch('\n([^\n]+)') do
    redis.call('ZREM', index, line)
    if line:sub(1, 1) == 'v' then redis.call('HDEL', vectors, line) end
  end
  resize(path, record, -1)
  redis.call('ZREM', used, path)
  for _, key in ipairs({entries, versions, lines}) do redis.call('HDEL', key, path) end
end

-- After the id come five arguments a write, with an empty entry for a delete,
-- and then a line and its numbers for each vector. It returns the stale paths.
local function commit(id, writes)
  if id ~= '' and redis.call('SISMEMBER', commits, id) == 1 then return {} end
  local last, stale = 3 + 5 * writes, {}
  for i = 4, last, 5 do
    local path, expected = ARGV[i], ARGV[i + 1]
    if expected ~= '-1' and expected ~= (redis.call('HGET', versions, path) or '0') then stale[#stale + 1] = path end
  end
  if #stale > 0 then return stale end

  local version = redis.call('HINCRBY', versions, '', 1)
  for i = 4, last, 5 do
    local path, _, entry, at, record = unpack(ARGV, i, i + 4)
    remove(path)
    if entry ~= '' then
      redis.call('HSET', entries, path, entry)
      redis.call('HSET', versions, path, version)
      redis.call('HSET', lines, path, record)
      redis.call('ZADD', used, at, path)
      for line in record:gmatch('\n([^\n]+)') do redis.call('ZADD', index, 0, line) end
      resize(path, record, 1)
    end
  end
  for i = last + 1, #ARGV, 2 do redis.call('HSET', vectors, ARGV[i], ARGV[i + 1]) end
  if id ~= '' then redis.call('SADD', commits, id) end
  return {}
end

local function trim(from, to, keep)
  local surplus = redis.call('ZLEXCOUNT', index, from, to) - keep
  if surplus <= 0 then return {} end
  local rows = {}
  for i, line in ipairs(redis.call('ZRANGEBYLEX', index, from, to)) do
    local path = line:match('\t(.*)')
    rows[i] = {path = path, used = tonumber(redis.call('ZSCORE', used, path)), order = i}
  end
  table.sort(rows, function(a, b) return a.used < b.used or a.used == b.used and a.order < b.order end)
  for i = 1, surplus do remove(rows[i].path) end
  return {}
end

return ({commit = commit, trim = trim})[ARGV[1]](ARGV[2], ARGV[3], ARGV[4])
