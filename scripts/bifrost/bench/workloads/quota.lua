-- SPDX-License-Identifier: BSD-3-Clause
-- Makes wrk send a fixed number of requests. The arguments are a thread's requests and connections.

local NEVER_MS = 1e9
local requests, connections
local calls = 0

function init(args)
   requests, connections = tonumber(args[1]), tonumber(args[2])
end

-- wrk calls this once for each new connection, and once after each response.
function delay()
   calls = calls + 1
   if calls == requests + connections then
      io.write("finished\n")
      io.flush()
      wrk.thread:stop()
   end
   return calls <= requests and 0 or NEVER_MS
end

function done(summary, latency)
   local errors = summary.errors
   io.write(string.format("result %d %d %d %d\n", summary.requests,
      errors.connect + errors.read + errors.write + errors.status + errors.timeout,
      latency:percentile(50), latency:percentile(99)))
end
