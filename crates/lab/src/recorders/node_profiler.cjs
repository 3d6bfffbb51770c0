// Runs first in every process and worker thread of Node.js while hotdiff records. It does what
// --cpu-prof does, which older releases of Node.js do not take from the environment.
"use strict";

const { writeFileSync } = require("fs");
const { Session } = require("inspector");
const { threadId } = require("worker_threads");

const session = new Session();
session.connect();
session.post("Profiler.enable");
session.post("Profiler.start");

/**
 * Writes the profile to a file of its own. A session with its own thread answers at once, so this
 * is done before the process ends.
 * @returns {void}
 */
function save() {
  session.post("Profiler.stop", (error, result) => {
    const path = `${process.env.HOTDIFF_OUTPUT}/${process.pid}-${threadId}.cpuprofile`;
    if (!error) writeFileSync(path, JSON.stringify(result.profile));
  });
}

/**
 * Ends a server that has no handler of its own in an orderly way, so that its profile is saved.
 * @param {NodeJS.Signals} signal
 * @returns {void}
 */
function endIfUnhandled(signal) {
  if (process.listenerCount(signal) === 1) process.exit(signal === "SIGINT" ? 130 : 143);
}

process.on("exit", save);
if (threadId === 0) process.on("SIGINT", endIfUnhandled).on("SIGTERM", endIfUnhandled);
