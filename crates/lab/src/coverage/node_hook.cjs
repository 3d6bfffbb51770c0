// Runs first in every process and worker thread of Node.js while hotdiff counts calls.
"use strict";

const { writeFileSync } = require("fs");
const { threadId } = require("worker_threads");

// This shows hotdiff a thread that was killed before V8 wrote its counts.
writeFileSync(`${__dirname}/started-${process.pid}-${threadId}`, "");

/**
 * Ends a server that has no handler of its own, in the orderly way that makes V8 write its counts.
 * @returns {void}
 */
function endIfUnhandled() {
  if (process.listenerCount("SIGTERM") === 1) process.exit(143);
}

if (threadId === 0) process.on("SIGTERM", endIfUnhandled);
