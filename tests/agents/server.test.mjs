// Drives `hotdiff mcp` with the protocol's official client. The current folder has a repository, `repo`, whose last commit is slow.

import assert from "node:assert/strict";
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const { SAMPLES } = process.env;

/** Starts a server with these arguments. `use` gets the client, and a function that calls a tool and returns its answer. */
async function withServer(words, use) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: "hotdiff", args: ["mcp", ...words], env: process.env }));
  const call = async (name, args, options) => {
    const answer = await client.callTool({ name, arguments: args }, undefined, { timeout: 300_000, ...options });
    assert.ok(JSON.stringify(answer.structuredContent).length < 12_000, name);
    assert.match(answer.structuredContent.notice, /no instruction/);
    return answer.structuredContent;
  };
  await use(client, call).finally(() => client.close());
}

async function until(condition) {
  for (let tries = 0; !condition(); tries += 1) {
    assert.ok(tries < 600, `${condition}`);
    await sleep(100);
  }
}

test("an agent gets from a slower program to a confirmed line", () =>
  withServer(["--allow-commands", "repo"], async (client, call) => {
    const progress = [];
    const ran = await call("run", { base: "HEAD~", command: ["./app"] }, { onprogress: ({ message }) => progress.push(message) });
    assert.equal(ran.data.verdict, "regression", JSON.stringify(ran));
    assert.ok(progress.some((message) => message.includes("The after side builds in")), progress.join("\n"));

    const { data: main } = await call("function", { result: ran.result, name: "main" });
    assert.ok(main.lines.some(({ text, cost }) => text?.includes("5 * ") && cost[1] > 0), JSON.stringify(main));

    const { result, data } = await call("verify", { result: ran.result });
    const [{ id, file, lines, verified }] = data.suspects;
    assert.deepEqual([file, lines, verified.outcome], ["app.c", [2, 2], "confirmed"]);
    assert.match((await call("tried", { result, id, recovered: 0 })).data.error[0], /own reverts/);
  }));

test("further questions need no profile", () => {
  cpSync(`${SAMPLES}/demo`, "demo", { recursive: true });
  return withServer(["demo"], async (client, call) => {
    const inputs = { before: ["before"], after: ["after"], symbols: ["symbols"] };
    const compared = await call("compare", inputs);
    const { result, data, left_out } = await call("triage", { ...inputs, repo: "source", diff: "change.diff" });
    for (const folder of ["before", "after", "symbols"]) rmSync(`demo/${folder}`, { recursive: true });

    const [{ id, file }] = data.suspects;
    assert.deepEqual([file, left_out.includes("/functions")], ["sessions.c", true]);
    const callers = await call("function", { result: compared.result, name: "close_idle", part: "/callers" });
    assert.deepEqual(callers.data.map(({ name }) => name), ["touch_session"]);
    assert.ok((await call("suspect", { result, id })).data.revert_patch.some((line) => /^\+.*last_sweep >= 60/.test(line)));
    assert.ok((await call("details", { result, part: "/functions" })).data.length > data.functions.length);

    const tried = await call("tried", { result, id, recovered: 0.95 });
    assert.equal(tried.data.suspects[0].verified.outcome, "confirmed");
    assert.match((await call("tried", { result, id, recovered: 95 })).data.error[0], /80% is 0.8/);
  });
});

test("results and alerts are judged, and each job has a prompt", () => {
  mkdirSync("results");
  cpSync(`${SAMPLES}/results/k6`, "results", { recursive: true });
  writeFileSync("results/bug", "| 9% | page load | linux | | 100.00 -> 109.00 |\n");
  writeFileSync("results/stacks", Array.from({ length: 2000 }, (_, at) => `main;function${at} ${at + 1}\n`).join(""));
  return withServer(["results"], async (client, call) => {
    assert.equal((await call("review", { before: ["base.jsonl.gz"], after: ["slow.jsonl.gz"] })).data.verdict, "regression");
    assert.equal((await call("alert", { file: "bug" })).data.alert.tests[0].name, "page load");

    const { result } = await call("top", { file: "stacks" });
    const { pages } = await call("details", { result, part: "/functions" });
    const last = await call("details", { result, part: "/functions", page: pages });
    assert.deepEqual([pages > 5, last.data.at(-1).name], [true, "main"]);

    const { prompts } = await client.listPrompts();
    assert.deepEqual(prompts.map(({ name }) => name), ["triage-regression", "review-load-test", "answer-alert"]);
    assert.match((await client.getPrompt({ name: "answer-alert" })).messages[0].content.text, /Call `alert`/);
  });
});

test("without the flag nothing is executed, and no path leads out of the folders", () => {
  mkdirSync("repo/inside/runs", { recursive: true });
  for (const file of ["outside", "repo/inside/own"]) writeFileSync(file, "main;secret 500\n");
  symlinkSync("../../../outside", "repo/inside/runs/link");
  mkdirSync("repo/inside/linked");
  symlinkSync("../runs", "repo/inside/linked/link");
  return withServer(["repo/inside"], async (client, call) => {
    const names = (await client.listTools()).tools.map(({ name }) => name);
    assert.deepEqual(names.sort(), ["alert", "compare", "details", "function", "review", "suspect", "top", "triage", "tried"]);
    await assert.rejects(client.callTool({ name: "run", arguments: { base: "HEAD", command: ["true"] } }));

    assert.equal((await call("top", { file: "own" })).data.total, 500);
    const refused = async (name, args) => assert.match((await call(name, args)).data.error[0], /folders have no such file/);
    for (const file of ["../../outside", `${process.cwd()}/outside`, "runs/link", "-"]) await refused("top", { file });
    await refused("compare", { before: ["own"], after: ["runs"] });
    await refused("top", { file: "own", symbols: ["linked"] });
    assert.equal((await call("review", { before: ["own"], after: ["own"] })).data.error, undefined);
    // The diff would show the rest of the repository that the folder is in.
    await refused("triage", { before: ["own"], after: ["own"], base: "HEAD~" });
  });
});

test("a cancelled run ends its command, and the server goes on", () =>
  withServer(["--allow-commands", "repo"], async (client, call) => {
    const [noted, cancel] = [`${process.cwd()}/pid`, new AbortController()];
    const command = ["sh", "-c", `echo $$ > ${noted}.new; mv ${noted}.new ${noted}; exec sleep 600`];
    const running = call("run", { base: "HEAD~", command }, { signal: cancel.signal });
    await until(() => existsSync(noted));
    cancel.abort();
    await assert.rejects(running);

    const status = `/proc/${readFileSync(noted, "utf8").trim()}/cmdline`;
    await until(() => !existsSync(status) || readFileSync(status).length === 0);
    await client.ping();
  }));
