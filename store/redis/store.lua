-- All that Procura asks of Redis. ARGV[1] is the incarnation whose settings the
-- client has checked, ARGV[2] the job, and the rest belongs to the job.
local call = redis.call

local info = call('INFO', 'replication')
if not string.find(info, 'role:master', 1, true) then
  return redis.error_reply('READONLY this server is a replica, and Procura needs the master')
end
local _, at = string.find(info, 'master_replid:', 1, true)
local incarnation = string.sub(info, at + 1, at + 40)
if incarnation ~= ARGV[1] then
  return redis.error_reply('UNCHECKED the server has restarted or been replaced')
end

-- unpack can pass only a few thousand values, so long lists go in pieces.
local PIECE = 1000

local function pieces(list)
  local last = 0
  return function()
    local first = last + 1
    last = math.min(last + PIECE, #list)
    if first <= last then return first, last end
  end
end

local function read(keys)
  local values = {}
  for first, last in pieces(keys) do
    local piece = call('MGET', unpack(keys, first, last))
    if #keys <= PIECE then return piece end
    for i = 1, #piece do values[first + i - 1] = piece[i] end
  end
  return values
end

local function each(command, key, list)
  for first, last in pieces(list) do call(command, key, unpack(list, first, last)) end
end

-- KEYS[1] is the fence, which no job touches.
local job = ARGV[2]

if job == 'incarnation' then return incarnation end

if job == 'get' then return read(KEYS) end

-- KEYS[2] is the index; ARGV[3..5] are the bounds and the count.
if job == 'range' then
  local keys = call('ZRANGEBYLEX', KEYS[2], ARGV[3], ARGV[4], 'LIMIT', 0, ARGV[5])
  local found = {}
  for i, value in ipairs(read(keys)) do found[2 * i - 1], found[2 * i] = keys[i], value end
  return found
end

local time = call('TIME')
local second = tonumber(time[1])

-- Redis expires the keys themselves; this takes them out of the index, KEYS[2].
-- KEYS[3] has them by expiry. ARGV[3] is the count.
if job == 'sweep' then
  local due = call('ZRANGEBYSCORE', KEYS[3], 0, second - 2, 'LIMIT', 0, ARGV[3])
  local gone = {}
  for _, key in ipairs(due) do
    if call('EXISTS', key) == 0 then gone[#gone + 1] = key end
  end
  each('ZREM', KEYS[2], gone)
  each('ZREM', KEYS[3], due)
  return #due
end

-- The remaining job is 'apply'. Redis cannot roll back, so the whole batch is
-- evaluated in tables first and nothing after the first write may fail.
-- encode.go describes the program and the reply.
local ABSENT, EQUAL, DIFFERENT, WITHIN, AT_LEAST, BEFORE = 1, 2, 3, 4, 5, 6
local PUT, ADD = 1, 3
local APPLIED, NOT_COUNTER = 0, -1
local MAX = 9007199254740991

local KEYS, format, find, tonumber, type = KEYS, string.format, string.find, tonumber, type
local millisecond = second * 1000 + math.floor(time[2] / 1000)
local program = cmsgpack.unpack(ARGV[3])
-- A counter that has been added to stays a number until its text is needed.
local values = read(KEYS)
-- By key number, for the keys written: the new expiry, the number of the
-- index that lists the key (0 for none), and whether it existed before.
local expiries, indexes, existed = {}, {}, {}
local reply, replied = {}, 0
local undo = {}

local function text(value)
  if type(value) == 'number' then return format('%d', value) end
  return value
end

local function counter(value)
  if not value then return 0 end
  if type(value) == 'number' then return value end
  local n = not find(value, '%D') and tonumber(value)
  return n and n <= MAX and n
end

-- Returns nothing if the checks hold, or else the outcome and the value found.
local function check(first, last)
  for i = first, last, 3 do
    local condition, value, operand = program[i], values[program[i + 1]], program[i + 2]
    local holds
    if condition == ABSENT then holds = not value
    elseif condition == EQUAL then holds = value == operand or text(value) == operand
    elseif condition == DIFFERENT then holds = not value or text(value) ~= operand
    elseif condition == WITHIN or condition == AT_LEAST then
      local n = counter(value)
      if not n then return NOT_COUNTER, false end
      if condition == WITHIN then holds = n <= operand else holds = n >= operand end
    elseif condition == BEFORE then holds, value = millisecond < operand, false
    else holds, value = incarnation == operand, incarnation end
    if not holds then return (i - first) / 3 + 1, text(value) end
  end
end

local function write(first, last)
  local start, undone = replied, 0
  replied = replied + 1
  reply[replied] = APPLIED
  for i = first, last, 5 do
    local operation, key, operand, expires = program[i], program[i + 1], program[i + 2], program[i + 3]
    local old, new = values[key], false
    if operation == PUT then
      new = operand
    elseif operation == ADD then
      local n = counter(old)
      if not n then
        for j = undone, 3, -3 do values[undo[j - 2]], expiries[undo[j - 2]] = undo[j - 1], undo[j] end
        for j = replied, start + 1, -1 do reply[j] = nil end
        replied = start
        return NOT_COUNTER, false
      end
      n = n + operand
      if n < 0 then n = 0 elseif n > MAX then n = MAX end
      new, replied = n, replied + 1
      reply[replied] = n
    end
    if expires ~= 0 and expires <= second then new = false end
    undo[undone + 1], undo[undone + 2], undo[undone + 3], undone = key, old, expiries[key], undone + 3
    if not indexes[key] then indexes[key], existed[key] = program[i + 4], old end
    values[key], expiries[key] = new, expires
  end
end

local position, size = 1, #program
while position <= size do
  local checks = position + 2
  local writes = checks + 3 * program[position]
  position = writes + 5 * program[position + 1]
  local outcome, found = check(checks, writes - 1)
  if not outcome then outcome, found = write(writes, position - 1) end
  if outcome then
    reply[replied + 1], reply[replied + 2], replied = outcome, found, replied + 2
  end
end

for _, command in ipairs({'SET', 'MSET', 'DEL', 'ZADD', 'ZREM'}) do
  if not redis.acl_check_cmd(command, KEYS[1], KEYS[1], KEYS[1], KEYS[1]) then
    return redis.error_reply('NOPERM the user may not run ' .. command)
  end
end

-- The indexes come first: they can be of the wrong type, and an entry too many
-- in them does no harm.
local listed, due, unlisted, texts = {}, {}, {}, {}
local function append(lists, index, first, second)
  local list = lists[index]
  if not list then
    lists[index] = {first, second}
  else
    local n = #list
    list[n + 1], list[n + 2] = first, second
  end
end
for key, expires in pairs(expiries) do
  local index = indexes[key]
  texts[expires] = texts[expires] or format('%d', expires)
  if index ~= 0 and values[key] then
    if not existed[key] then append(listed, index, '0', KEYS[key]) end
    if expires ~= 0 then append(due, index + 1, texts[expires], KEYS[key]) end
  elseif index ~= 0 and existed[key] then
    append(unlisted, index, KEYS[key])
  end
end
for index, list in pairs(listed) do each('ZADD', KEYS[index], list) end
for index, list in pairs(due) do each('ZADD', KEYS[index], list) end

local deleted, lasting = {}, {}
for key, expires in pairs(expiries) do
  local value = text(values[key])
  if not value then
    deleted[#deleted + 1] = KEYS[key]
  elseif expires == 0 then
    local n = #lasting
    lasting[n + 1], lasting[n + 2] = KEYS[key], value
  else
    call('SET', KEYS[key], value, 'EXAT', texts[expires])
  end
end
for first, last in pieces(lasting) do call('MSET', unpack(lasting, first, last)) end
for first, last in pieces(deleted) do call('DEL', unpack(deleted, first, last)) end
-- An entry that stays behind is skipped by ranges, so a failure here is no loss.
for index, list in pairs(unlisted) do pcall(each, 'ZREM', KEYS[index], list) end
return reply
