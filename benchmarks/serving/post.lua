-- Posts each line of a file once, in order, and prints what wrk measured as JSON.
local lines, headers = {}, {["Content-Type"] = "application/json"}
local sent, again = 0, false

function init(args)
  for line in io.lines(args[1]) do lines[#lines + 1] = wrk.format("POST", nil, headers, line) end
  again = args[2] == "again"
end

function request()
  sent = sent + 1
  if sent > #lines and not again then error("the server outran the stream") end
  return lines[(sent - 1) % #lines + 1]
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '{"requests": %d, "duration_s": %f, "p99_s": %f, "refused": %d, "failed": %d}\n',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e6, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout))
end
