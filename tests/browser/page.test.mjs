// Clicks through the HTML report in headless Chromium.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

import { folder, hostileEverywhere, hostileReviews, hostileTriage, hotdiff, write } from "./cases.mjs";

const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
after(() => browser.close());
const triage = hostileTriage();

/** Shows a command's page to `use`, and checks that it raised nothing and fetched nothing. */
async function withPage(words, use) {
  hotdiff(...words, "--format", "html", "-o", "page.html");
  const [page, url, events] = [await browser.newPage(), pathToFileURL(join(folder, "page.html")).href, []];
  for (const kind of ["console", "pageerror"]) page.on(kind, (event) => events.push(event.text?.() ?? event.message));
  page.on("dialog", (dialog) => events.push("dialog") && dialog.dismiss());
  page.on("request", (request) => events.push(request.url()));
  await page.goto(url);
  const names = (selector) => page.locator(selector).evaluateAll((all) => all.map((it) => it.dataset.name));
  await use(page, names, (name) => page.locator(`.frame[data-name="${name}"]`).first());
  assert.deepEqual(events, [url]);
  await page.close();
}

test("a click zooms in, and the keyboard does all that the mouse does", () =>
  withPage(["demo"], async (page, names, frame) => {
    const width = async (name) => (await frame(name).boundingBox()).width;
    const [whole, part] = [await width("all"), await width("close_idle_sessions")];
    assert.ok(part < 0.6 * whole);
    await frame("close_idle_sessions").click();
    assert.equal(await width("close_idle_sessions"), whole);
    assert.match(await page.textContent("#flame-detail"), /8.00 ms \(1.9% of the total before\) → 383 ms \(49% of the total after\)/);
    await page.keyboard.press("ArrowUp");
    await page.keyboard.press("Enter");
    assert.deepEqual(await names(".frame:focus"), ["touch_session"]);
    await page.keyboard.press("Escape");
    assert.equal(await width("close_idle_sessions"), part);
    await page.keyboard.press("/");
    await page.keyboard.type("IDLE");
    assert.deepEqual(await names(".frame.lit"), ["close_idle_sessions"]);
    assert.match(await page.textContent("#flame-status"), /383 ms \(49% of the total after\)/);
  }));

test("a suspect lights its frames, and a frame leads to its changes", () =>
  withPage(["demo"], async (page, names, frame) => {
    await page.click(".lead .show");
    assert.deepEqual(await names(".frame.lit"), ["touch_session"]);
    assert.deepEqual(await names(".frame:not(.dim):not(.lit)").then((all) => all.includes("close_idle_sessions")), true);
    await page.click(".chip");
    assert.deepEqual(await names(".frame.lit, .frame.dim"), []);
    await frame("touch_session").click();
    await page.click("#flame-detail a");
    const rows = await page.locator(".card:target tbody tr").allInnerTexts();
    assert.ok(rows.some((row) => /383 ms\s+20\s+close_idle_sessions/.test(row)), rows.join("\n"));
  }));

test("vanished stacks show, noise is grey, and the graph inverts", () =>
  withPage(triage, async (page, names, frame) => {
    assert.deepEqual([await names(".frame.vanished"), await names(".frame.same")], [["cached"], ["cold"]]);
    await frame("cold").hover();
    assert.match(await page.textContent("#flame-detail"), /within noise.*\.py:6 \(not a suspect\)/);
    await page.check("#flame-inverted");
    const order = await names(".frame");
    assert.deepEqual(order.slice(2, 5), ["cold", "cached", "hot"]);
    assert.ok(order[1].startsWith("</script><img src=x onerror=alert(1)>"), order[1]);
    await page.selectOption("#flame-width", "after");
    assert.deepEqual(await names(".frame.vanished"), []);
  }));

test("the table sorts, and the runs are plotted", () =>
  withPage(["demo"], async (page) => {
    const first = () => page.locator("#functions .name").first().textContent();
    assert.equal(await first(), "close_idle_sessions");
    await page.click("#functions th >> text=total after");
    assert.notEqual(await first(), "close_idle_sessions");
    await page.click("#functions th >> text=function");
    const names = await page.locator("#functions .name").allTextContents();
    assert.deepEqual(names, names.toSorted());
    assert.equal(await page.locator(".runs circle").count(), 6);
  }));

test("hostile text stays text in every field", async () => {
  const everywhere = ["report", hostileEverywhere(hotdiff(...triage, "--function", "hot", "--format", "json"))];
  for (const words of [triage, everywhere, ...hostileReviews(triage).slice(0, 2), ["top", "after.txt"]]) {
    await withPage(words, async (page) => {
      for (const control of [...(await page.locator(".chip, .show, .name").all()), page.locator(".frame").last()]) await control.click();
      await page.fill("#flame-search", "(</script>");
      assert.deepEqual([await page.locator("img").count(), await page.locator("script").count()], [0, 2]);
      const text = await page.innerText("main");
      assert.ok(text.includes("</script><img src=x onerror=alert(1)>") && ![..."\u001b\u009b\u202e"].some((it) => text.includes(it)));
    });
  }
});

test("100,000 stacks are pruned to a small page that says so", () => {
  let seed = 1;
  const random = (count) => (seed = (seed * 48271) % 2147483647) % count;
  const stack = () => Array.from({ length: 20 }, (_, depth) => `some::rather::long::module::function_${depth}_${random(2 + depth ** 3)}`);
  const stacks = Array.from({ length: 100_000 }, () => stack().join(";"));
  const [before, slower] = ["many-before.txt", "many-after.txt"].map((name, side) =>
    write(name, stacks.map((it) => `${it} ${side && it.includes("_1_0;") ? 9 : 3}\n`).join("")),
  );
  return withPage(["compare", "--before", before, "--after", slower], async (page, names) => {
    assert.ok(statSync(join(folder, "page.html")).size < 10e6);
    assert.match(await page.textContent("#flame-caption"), /[\d,]+ small call paths were pruned/);
    assert.match(await page.textContent("#flame-detail"), /300k \(100% of the total before\)/);
    assert.ok((await names(".frame.grew")).includes("some::rather::long::module::function_1_0"));
  });
});
