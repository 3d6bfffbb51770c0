// Runs the program that $HOTDIFF names, on cases that are made in a scratch folder.

import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const folder = mkdtempSync(join(tmpdir(), "hotdiff-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

export const HOSTILE = "</script><img src=x onerror=alert(1)>\"'`${alert(2)}`[a](//h.invalid)|**b**\u001b[31m\u009b\u202e{0}<!--";

export function hotdiff(...words) {
  const env = { ...process.env, HOTDIFF_MODELS: join(folder, "models") };
  const { status, stdout, stderr } = spawnSync(process.env.HOTDIFF, words, { cwd: folder, env, encoding: "utf8", maxBuffer: 1e9 });
  if (![0, 1, 3].includes(status)) throw new Error(stderr);
  return stdout;
}

export function write(name, text) {
  writeFileSync(join(folder, name), text);
  return name;
}

/** The flags for a repository whose names, lines and commit are all hostile. */
export function hostileTriage() {
  const file = "<img src=x>`a b#%.py";
  const git = (...words) => execFileSync("git", ["-c", "user.name=`*me*`", "-c", "user.email=a", ...words], { cwd: folder });
  git("init", "-q");
  for (const count of [1, 9]) {
    write(file, `def hot():\n    a = 1\n    work(a * ${count})  # ${HOSTILE}\n\ndef cold():\n    b = 2 + ${count}\n`);
    git("add", "--", file);
    git("commit", "-qm", HOSTILE);
  }
  write("before.txt", `main;hot (${file}:3);${HOSTILE} 500\nmain;cold (${file}:6) 500\nmain;cached 400\n`);
  write("after.txt", `main;hot (${file}:3);${HOSTILE} 4000\nmain;cold (${file}:6) 510\n`);
  return ["triage", "--before", "before.txt", "--after", "after.txt", "--base", "HEAD~", "--head", "HEAD", "--workload", HOSTILE];
}

/** The flags for a review and for an alert on top of hostileTriage's, with hostile results, traces and logs. */
export function hostileReviews(triage) {
  const side = (name, time) => {
    const values = Array.from({ length: 20 }, (_, at) => time + at);
    const suites = [{ name: "s", subtests: [{ name: HOSTILE.replace("|", ""), unit: HOSTILE, replicates: values }] }, { name: "t", replicates: values }];
    const attributes = ["db.statement", "http.route"].map((key) => ({ key, value: { stringValue: HOSTILE } }));
    const spans = values.map((end, at) => ({ traceId: `${at + 1}`, spanId: "1", name: HOSTILE, startTimeUnixNano: 0, endTimeUnixNano: end, attributes }));
    const files = [{ framework: { name: "talos" }, suites }, { resourceSpans: [{ scopeSpans: [{ spans }] }] }];
    return [`--${name}`, ...files.map((it, at) => write(`${name}-${at}`, JSON.stringify(it))), `--${name}-logs`, write(`${name}.log`, `ERROR ${name} ${HOSTILE}`)];
  };
  const flags = [...triage.slice(1), ...side("before", 100), ...side("after", 300)];
  const row = (name) => `| 9% | ${name} | ${HOSTILE.replace("|", "")} | | 1 -> 2 |\n`;
  return [["review", ...flags], ["alert", write("bug", row(HOSTILE.replace("|", "")) + row("t")), ...flags], ["review", "--list", "after-0", "after-1"]];
}

/** A saved report in which every field that can hold any text holds hostile text. */
export function hostileEverywhere(json) {
  const fixed = ["verdict", "mode", "unit", "confidence", "reason", "basis", "outcome"];
  const spoil = (key, value) => (typeof value !== "string" || fixed.includes(key) ? value : key === "mark" ? "<" : value + HOSTILE);
  return write("hostile.json", JSON.stringify(JSON.parse(json, spoil)));
}
