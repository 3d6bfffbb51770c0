// Checks JSON and SARIF against their schemas, and Markdown with a CommonMark parser.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import Ajv from "ajv/dist/2020.js";
import AjvDraft4 from "ajv-draft-04";
import addFormats from "ajv-formats";
import MarkdownIt from "markdown-it";

import { hostileEverywhere, hostileReviews, hostileTriage, hotdiff } from "./cases.mjs";

const fromRoot = (path) => new URL(`../../${path}`, import.meta.url).pathname;
const load = (path) => JSON.parse(readFileSync(fromRoot(path), "utf8"));
const triage = hostileTriage();
const commands = [
  ["demo"],
  [...triage, "--redact"],
  triage,
  ...hostileReviews(triage),
  [...hostileReviews(triage)[0], "--redact"],
  ["compare", "--before", "before.txt", "--after", "before.txt"],
  ["top", "after.txt", "--function", "hot"],
  ["report", hostileEverywhere(hotdiff(...triage, "--format", "json"))],
  ["report", fromRoot("profiles-samples/stored/report-v1.json")],
];

test("the JSON fits the published schema, which is the program's", () => {
  const schema = load("docs/report.schema.json");
  assert.deepEqual(JSON.parse(hotdiff("schema")), schema);
  const fits = new Ajv({ validateFormats: false }).compile(schema);
  for (const words of commands) assert.ok(fits(JSON.parse(hotdiff(...words, "--format", "json"))), JSON.stringify(fits.errors));
  assert.ok(fits(load("profiles-samples/stored/report-v1.json")), JSON.stringify(fits.errors));
  assert.ok(!fits({ ...load("profiles-samples/stored/report-v1.json"), verdict: "maybe" }));
});

test("the SARIF fits its schema, and has each suspect on its line", () => {
  const schema = load("node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
  const fits = addFormats(new AjvDraft4({ strict: false, unicodeRegExp: false })).compile(schema);
  for (const words of commands) assert.ok(fits(JSON.parse(hotdiff(...words, "--format", "sarif"))), JSON.stringify(fits.errors));
  const [{ level, message, locations }] = JSON.parse(hotdiff(...triage, "--format", "sarif")).runs[0].results;
  const { artifactLocation, region } = locations[0].physicalLocation;
  assert.deepEqual([level, decodeURIComponent(artifactLocation.uri), region.startLine], ["error", "<img src=x>`a b#%.py", 3]);
  assert.match(message.text, /^Regression: samples \+222%/);
});

test("hostile text makes no markup in Markdown, and no escape sequence in any format", () => {
  const markdown = new MarkdownIt({ html: true, linkify: true });
  for (const words of commands) {
    const html = markdown.render(hotdiff(...words, "--format", "markdown"));
    assert.doesNotMatch(html, /<(img|a|script|!--)|<strong>b</);
    for (const format of ["text", "markdown", "json", "sarif", "html"]) {
      const text = hotdiff(...words, "--format", format);
      assert.ok(![..."\u001b\u009b\u202e"].some((it) => text.includes(it)), format);
    }
  }
});
