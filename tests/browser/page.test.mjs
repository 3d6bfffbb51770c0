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
async function withPage(words, use, options) {
  hotdiff(...words, "--format", "html", "-o", "page.html");
  const [page, url, events] = [await browser.newPage(options), pathToFileURL(join(folder, "page.html")).href, []];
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

/** The flags that compare two folded profiles. */
function compare(before, slower) {
  return ["compare", "--before", write("one.txt", before), "--after", write("other.txt", slower)];
}

test("a suspect or a function replaces the search, and only its own frames light up", async () => {
  await withPage(["demo"], async (page, names) => {
    await page.fill("#flame-search", "idle");
    await page.click(".lead .show");
    assert.deepEqual([await names(".frame.lit"), await page.inputValue("#flame-search")], [["touch_session"], ""]);
  });
  await withPage(compare("main;parse 500\nmain;parse_all 500", "main;parse 2000\nmain;parse_all 500"), async (page, names) => {
    await page.click("#functions .name >> text=/^parse$/");
    assert.deepEqual(await names(".frame.lit"), ["parse"]);
  });
});

test("a speed-up is called one", () =>
  withPage(compare("main;parse 5000\nmain;print 5000", "main;parse 400\nmain;print 5000"), async (page, names) => {
    assert.match(await page.textContent("#flame-detail"), /-4600, an improvement/);
    assert.match(await page.textContent(".summary"), /^Improvement: samples -46%/);
    assert.ok((await names(".frame.shrank")).includes("all"));
  }));

test("a match that is narrow, deep, gone or outside the zoom is brought into view", () => {
  const deep = Array.from({ length: 200 }, (_, depth) => `level${depth}`).join(";");
  const rest = `main;${deep};bottom 3000\nmain;other;narrow 2\n`;
  return withPage(compare(`${rest}main;hot 5000\nmain;gone 900`, `${rest}main;hot 20000`), async (page, names, frame) => {
    await page.selectOption("#flame-width", "after");
    for (const name of ["narrow", "bottom", "gone"]) {
      await page.fill("#flame-search", name);
      assert.deepEqual(await names(".frame.lit"), [name]);
      assert.ok((await frame(name).boundingBox()).width > 20);
    }
    await frame("hot").click();
    assert.match(await page.textContent("#flame-status"), /None is in view/);
    await page.keyboard.press("n");
    assert.deepEqual(await names(".frame:focus"), ["gone"]);
  });
});

test("inlined library code is shown when it is searched for", () => {
  const report = JSON.parse(hotdiff("demo", "--format", "json"));
  const inlined = report.tree.names.indexOf("close_idle_sessions");
  for (const path of report.tree.paths) path[4] ||= path[1] === inlined;
  return withPage(["report", write("inlined.json", JSON.stringify(report))], async (page, names) => {
    assert.ok(!(await names(".frame")).includes("close_idle_sessions"));
    await page.fill("#flame-search", "close_idle");
    assert.deepEqual(await names(".frame.lit"), ["close_idle_sessions"]);
  });
});

test("Enter jumps to a match, and Escape works anywhere", () =>
  withPage(["demo"], async (page, names) => {
    await page.fill("#flame-search", "idle");
    await page.keyboard.press("Enter");
    assert.deepEqual(await names(".frame:focus"), ["close_idle_sessions"]);
    await page.click("h1");
    await page.keyboard.press("Escape");
    assert.deepEqual(await names(".frame.lit, .frame.dim"), []);
  }));

test("a command is copied as it must be typed", () =>
  withPage(
    ["demo"],
    async (page) => {
      await page.locator(".copy").first().click();
      assert.match(await page.evaluate(() => navigator.clipboard.readText()), /^hotdiff verify .* --unidiff-zero$/);
    },
    { permissions: ["clipboard-read", "clipboard-write"] },
  ));

test("on a phone, names and a frame's cost are on the screen", () => {
  const viewport = { width: 375, height: 640 };
  const use = async (page, _, frame) => {
    for (const cell of await page.locator(".figures td").all()) {
      const { x, width } = await cell.boundingBox();
      assert.ok(x + width <= viewport.width, await cell.textContent());
    }
    await page.evaluate(() => scrollBy(0, document.getElementById("flame-view").getBoundingClientRect().top - 400));
    await frame("all").click();
    const { y, height } = await page.locator("#flame-detail").boundingBox();
    assert.ok(y + height <= viewport.height + 1, `${y} + ${height}`);
  };
  return withPage(["demo"], use, { viewport });
});

test("hostile text stays text in every field", async () => {
  const everywhere = ["report", hostileEverywhere(hotdiff(...triage, "--function", "hot", "--format", "json"))];
  for (const words of [triage, everywhere, ...hostileReviews(triage).slice(0, 2), ["top", "after.txt"]]) {
    await withPage(words, async (page) => {
      for (const control of [...(await page.locator(".chip, .show, .name").all()), page.locator(".frame").last()]) await control.click();
      await page.fill("#flame-search", "(</script>");
      assert.deepEqual([await page.locator("img").count(), await page.locator("script").count()], [0, 3]);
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
