// Runs first in every process and worker thread of Node.js while hotdiff records. For CPU time it
// does what --cpu-prof does, which older releases of Node.js do not take from the environment.
"use strict";

const { writeFileSync } = require("fs");
const { Session } = require("inspector");
const { threadId } = require("worker_threads");

/** @typedef {{name: string, file?: string, line?: number}} Frame */
/** @typedef {{callFrame: {functionName: string, url: string}, selfSize: number, children: HeapNode[]}} HeapNode */

// A stack that begins a wait keeps this many frames.
const FRAMES_OF_WAIT = 32;

const { HOTDIFF_OUTPUT, HOTDIFF_RESOURCE } = process.env;
// A session with its own thread answers at once, so a profile can be saved as the process exits.
const session = new Session();
session.connect();

/**
 * Writes a profile to a file of this thread's own.
 * @param {string} extension
 * @param {object} profile
 * @returns {void}
 */
function save(extension, profile) {
  writeFileSync(`${HOTDIFF_OUTPUT}/${process.pid}-${threadId}.${extension}`, JSON.stringify(profile));
}

/**
 * Saves some stacks in speedscope's format. Each has its outermost frame first, and a weight.
 * @param {string} unit
 * @param {[Frame[], number][]} stacks
 * @returns {void}
 */
function saveStacks(unit, stacks) {
  /** @type {Frame[]} */
  const frames = [];
  const samples = stacks.map(([stack]) => stack.map((frame) => frames.push(frame) - 1));
  const weights = stacks.map(([, weight]) => weight);
  save("json", { shared: { frames }, profiles: [{ type: "sampled", unit, samples, weights }] });
}

/**
 * Makes a frame. V8 names the file of an ECMAScript module by its URL.
 * @param {string | null} name
 * @param {string | null | undefined} file
 * @param {number | null} [line]
 * @returns {Frame}
 */
function frameOf(name, file, line) {
  const path = file?.startsWith("file:") ? require("url").fileURLToPath(file) : file;
  return { name: name || "(anonymous)", file: path || undefined, line: line ?? undefined };
}

/** @returns {void} */
function recordTime() {
  session.post("Profiler.enable");
  session.post("Profiler.start");
  process.on("exit", () => session.post("Profiler.stop", (error, result) => error || save("cpuprofile", result.profile)));
}

/**
 * Samples the allocations that outlive the young generation, since those make up the peak.
 * @returns {void}
 */
function recordMemory() {
  /** @type {(node: HeapNode, callers: Frame[]) => [Frame[], number][]} */
  const stacksOf = ({ callFrame, selfSize, children }, callers) => {
    const stack = [...callers, frameOf(callFrame.functionName, callFrame.url)];
    const below = children.flatMap((child) => stacksOf(child, stack));
    return selfSize > 0 ? [[stack, selfSize], ...below] : below;
  };

  session.post("HeapProfiler.startSampling", { includeObjectsCollectedByMajorGC: true });
  process.on("exit", () =>
    session.post("HeapProfiler.stopSampling", (error, result) => {
      if (error) return;
      const stacks = result.profile.head.children.flatMap((node) => stacksOf(node, []));
      saveStacks("bytes", stacks);
    }),
  );
}

/**
 * Returns the frames of the program that lead to this call, without those of the hooks.
 * @returns {Frame[]}
 */
function currentStack() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_error, calls) => calls, stackTraceLimit: FRAMES_OF_WAIT });
  const calls = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });

  const frames = calls.map((call) => frameOf(call.getFunctionName(), call.getFileName(), call.getLineNumber()));
  return frames.filter(({ file }) => file !== __filename && file !== "node:internal/async_hooks").reverse();
}

/**
 * An idle event loop has no stack. So each stretch of idling is charged to the stack that began
 * the timer or the request which ends it.
 * @returns {void}
 */
function recordWaiting() {
  const { createHook, executionAsyncResource } = require("async_hooks");
  const { performance } = require("perf_hooks");
  /** @type {WeakMap<object, string>} */
  const origins = new WeakMap();
  /** @type {Map<string, number>} */
  const waits = new Map();
  // The loop is idle between callbacks. Its own figure for that is upset by the profiler's signals.
  let running = 0;
  let idleSince = Infinity;

  createHook({
    init(_id, type, _trigger, resource) {
      if (type !== "PROMISE" && type !== "TickObject") origins.set(resource, JSON.stringify(currentStack()));
    },
    before() {
      const origin = origins.get(executionAsyncResource());
      const idle = performance.now() - idleSince;
      if (running++ === 0 && origin && idle > 0) waits.set(origin, (waits.get(origin) ?? 0) + idle);
    },
    after() {
      running = Math.max(running - 1, 0);
      idleSince = performance.now();
    },
  }).enable();
  // The main script is no callback, so this one marks its end.
  process.nextTick(() => {});

  process.on("exit", () => {
    const stacks = [...waits].map(([origin, time]) => [JSON.parse(origin), time]);
    saveStacks("milliseconds", stacks);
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

if (HOTDIFF_RESOURCE === "Memory") recordMemory();
else recordTime();
if (HOTDIFF_RESOURCE === "Waiting") recordWaiting();
if (threadId === 0) process.on("SIGINT", endIfUnhandled).on("SIGTERM", endIfUnhandled);
