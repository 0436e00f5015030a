-- Reads or writes a counter, unless a higher token has touched it.
-- KEYS[1]  the counter (hash: token, value)
-- ARGV[1]  token
-- ARGV[2]  the value to write; absent for a read
-- Reply    the value, or nil for a stale token
local counter, token, value = KEYS[1], ARGV[1], ARGV[2]

if tonumber(token) < tonumber(redis.call('hget', counter, 'token') or 0) then
  return false
end
redis.call('hset', counter, 'token', token)
if value then
  redis.call('hset', counter, 'value', value)
end
return redis.call('hget', counter, 'value') or 0
