// The flame graph: drawing, zoom, search, the keyboard, and the links between suspects and frames.

const ROW = 21;
/** As a share of the graph's width. Zooming in shows what is narrower, and what is deeper. */
const NARROWEST = 0.002;
const DEEPEST = 150;
const MOST_DRAWN = 5000;
const CALLERS_SHOWN = 2;
/** A match that is narrower than this share of the graph would be overlooked. */
const NOTICEABLE = 0.01;
/** @type {Record<string, string>} */
const MARKS = { grew: "▲ ", shrank: "▼ ", vanished: "✕ " };
/** What the root frame says of the whole profile. */
const OF_WHOLE = { regression: ", a regression", improvement: ", an improvement", pass: ", no regression", inconclusive: ", inconclusive" };

/**
 * What is lit up: a suspect's frames, one function, or the functions that match a search.
 * @typedef {{ subject: string, has: (name: string) => boolean, suspect?: Change }} Lighting
 */

class Flame {
  /** @param {Tree} tree */
  constructor(tree) {
    this.tree = tree;
    this.paths = new Paths(tree, this.view());
    this.zoomed = this.paths.root;
    /** @type {Lighting | null} */
    this.lighting = null;
    /** @type {Map<Box, HTMLElement>} */
    this.drawn = new Map();
    this.changed = new Set(data.changes.flatMap((change) => change.frames));
    this.addControls();
    this.draw();
    const [first] = data.changes;
    this.scrollTo(this.matches((name) => Boolean(first?.suspect) && first.frames.includes(name))[0]);
  }

  view() {
    const [inverted, showsLibrary] = ["flame-inverted", "flame-library"].map((id) => byId(id).checked);
    return { inverted, showsLibrary, width: byId("flame-width").value };
  }

  addControls() {
    byId("flame-library-label").hidden = !this.tree.paths.some((path) => path[4]);
    byId("flame-legend").hidden = byId("flame-width-label").hidden = !data.hasSides;
    byId("flame-legend").lastElementChild?.toggleAttribute("hidden", this.changed.size === 0);
    for (const id of ["flame-inverted", "flame-library", "flame-width"]) {
      byId(id).onchange = () => {
        this.paths = new Paths(this.tree, this.view());
        this.zoom(this.paths.root);
      };
    }
    byId("flame-search").oninput = () => this.search(byId("flame-search").value);
    byId("flame-search").onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      this.jump();
    };
    byId("flame-reset").onclick = () => this.reset();
    byId("flame-frames").onmouseleave = () => this.describe(this.zoomed);
    addEventListener("keydown", (event) => this.press(event));

    for (const change of data.changes.filter((it) => it.suspect && it.frames.length > 0)) {
      const choose = () => (this.lighting?.suspect === change ? this.reset() : this.showSuspect(change));
      const chip = element("button", { className: "chip", onclick: choose }, `Suspect ${change.suspect} `);
      chip.append(element("code", {}, change.place));
      chip.dataset.suspect = String(change.suspect);
      byId("flame-suspects").append(chip);
      for (const card of document.querySelectorAll(`article[data-suspect="${change.suspect}"]`)) {
        const show = () => {
          this.showSuspect(change);
          byId("flame").scrollIntoView();
          chip.focus();
        };
        card.prepend(element("button", { className: "show", onclick: show }, "Show its frames"));
      }
    }
    this.light(null);
  }

  /**
   * Handles the keys that work anywhere on the page.
   * @param {KeyboardEvent} event
   */
  press(event) {
    const isTyping = event.target instanceof HTMLInputElement && event.target.type === "search";
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape" && event.target !== byId("functions-filter")) {
      this.reset();
    } else if (event.key === "n" && !isTyping) {
      this.jump();
    } else if (event.key === "/" && !isTyping) {
      event.preventDefault();
      byId("flame-search").focus();
    }
  }

  reset() {
    byId("flame-search").value = "";
    this.light(null);
  }

  /** @param {string} text */
  search(text) {
    const query = text.trim().toLowerCase();
    this.light(query ? { subject: "Stacks that match", has: (name) => name.toLowerCase().includes(query) } : null);
  }

  /** @param {string} wanted */
  showFunction(wanted) {
    byId("flame-search").value = "";
    this.light({ subject: `Stacks through ${wanted}`, has: (name) => name === wanted });
    byId("flame").scrollIntoView();
  }

  /** @param {Change} suspect */
  showSuspect(suspect) {
    byId("flame-search").value = "";
    this.light({ subject: `Stacks through suspect ${suspect.suspect}`, has: (name) => suspect.frames.includes(name), suspect });
  }

  /** @param {Lighting | null} lighting */
  light(lighting) {
    this.lighting = lighting;
    for (const chip of byId("flame-suspects").querySelectorAll("button")) {
      chip.ariaPressed = String(chip.dataset.suspect === String(lighting?.suspect?.suspect));
    }
    this.zoom(this.paths.root);
    if (lighting) this.scrollTo(this.bringIntoView(lighting)[0]);
  }

  /** Moves the focus to the next match. */
  jump() {
    if (!this.lighting) return;
    const matches = this.bringIntoView(this.lighting);
    const focused = matches.findIndex((box) => this.drawn.get(box) === document.activeElement);
    this.drawn.get(matches[(focused + 1) % matches.length])?.focus();
  }

  /**
   * Lists the frames of some functions that are drawn wide enough to be noticed, the widest first.
   * @param {(name: string) => boolean} has
   */
  matches(has) {
    const named = [...this.drawn.keys()].filter((box) => box.parent && has(box.name));
    return named.filter((box) => box.width >= NOTICEABLE * this.zoomed.width).sort((one, other) => other.width - one.width);
  }

  /**
   * Makes sure that a match can be seen, and returns those that can. One that is too narrow, too deep
   * or outside the zoom is zoomed in on. If the view hides them all, it is widened to all code of both sides.
   * @param {Lighting} lighting
   */
  bringIntoView({ has }) {
    if (this.matches(has).length > 0) return this.matches(has);

    if (!this.paths.find(has) && this.tree.names.some(has)) {
      byId("flame-library").checked = true;
      byId("flame-width").value = "both";
      this.paths = new Paths(this.tree, this.view());
      this.zoom(this.paths.root);
    }
    const box = this.paths.find(has);
    if (box?.parent && this.matches(has).length === 0) {
      this.zoom(box.width >= 10 * NOTICEABLE * box.parent.width ? box.parent : box);
    }
    return this.matches(has);
  }

  /** @param {Box | undefined} box */
  scrollTo(box) {
    byId("flame-view").scrollTop = ((box && this.drawn.get(box)?.offsetTop) ?? 0) - 6 * ROW;
  }

  /** @param {Box} box */
  zoom(box) {
    const hadFocus = byId("flame-frames").contains(document.activeElement);
    this.zoomed = box;
    this.draw();
    byId("flame-view").scrollTop = 0;
    if (hadFocus) this.drawn.get(box)?.focus();
  }

  draw() {
    const { lighting } = this;
    const callers = [];
    for (let box = this.zoomed.parent; box; box = box.parent) callers.unshift(box);
    callers.splice(1, callers.length - 1 - CALLERS_SHOWN);

    this.drawn.clear();
    const queue = [...callers, this.zoomed].map((box, depth) => ({ box, depth, left: 0, isBelowLit: false }));
    for (const { box, depth, left, isBelowLit } of queue) {
      const isMatch = box.parent !== null && lighting !== null && lighting.has(box.name);
      const frame = this.frame(box, depth, left);
      frame.classList.toggle("lit", isMatch);
      frame.classList.toggle("dim", lighting !== null && !isMatch && !isBelowLit);
      this.drawn.set(box, frame);
      if (depth < callers.length || depth >= DEEPEST || queue.length > MOST_DRAWN) continue;
      let edge = left;
      for (const child of this.paths.children(box).filter((it) => it.width > NARROWEST * this.zoomed.width)) {
        queue.push({ box: child, depth: depth + 1, left: edge, isBelowLit: Boolean(lighting?.suspect) && (isMatch || isBelowLit) });
        edge += child.width / this.zoomed.width;
      }
    }
    byId("flame-frames").replaceChildren(...this.drawn.values());
    byId("flame-frames").style.height = `${(queue[queue.length - 1].depth + 1) * ROW}px`;
    this.explain();
    this.describe(this.zoomed);
  }

  /**
   * @param {Box} box
   * @param {number} depth
   * @param {number} left
   */
  frame(box, depth, left) {
    const [trend, [before, after]] = [this.paths.trend(box), box.cost];
    const width = Math.min(1, box.width / this.zoomed.width || 1);
    // A narrow frame has room only for the end of a qualified name.
    const label = box.name.length > width * 150 ? box.name.replace(/^.*(::|\/)(?=[^{:/]+(::\{\w+\})*$)/, "") : box.name;
    const frame = element("button", { className: `frame ${trend}`, tabIndex: box === this.zoomed ? 0 : -1 });
    frame.append(width > 0.025 ? (MARKS[trend] ?? "") + label : "");
    frame.ariaLabel = frame.title = `${box.name}: ${shares(box.cost)}`;
    frame.dataset.name = box.name;
    frame.classList.toggle("changed", box.parent !== null && width > 0.01 && this.changed.has(box.name));
    frame.classList.toggle("gone", after === 0 && before !== 0);
    const strength = Math.abs(after - before) / Math.max(Math.abs(before), Math.abs(after));
    frame.style.cssText = `top:${depth * ROW}px;left:${left * 100}%;width:${width * 100}%;--strength:${40 + 60 * Math.min(strength || 0, 1)}%`;
    frame.onclick = () => this.zoom(box);
    frame.onmousemove = frame.onfocus = () => this.describe(box);
    frame.onkeydown = (event) => this.move(box, event);
    return frame;
  }

  /**
   * @param {Box} box
   * @param {KeyboardEvent} event
   */
  move(box, event) {
    const all = [...this.drawn.keys()];
    const row = all.filter((it) => this.drawn.get(it)?.style.top === this.drawn.get(box)?.style.top);
    /** @type {Record<string, Box | undefined>} */
    const neighbours = {
      ArrowUp: all.find((it) => it === box.parent) ?? this.paths.root,
      ArrowDown: all.find((it) => it.parent === box) ?? (row.length === 1 ? all[all.indexOf(box) + 1] : undefined),
      ArrowLeft: row[row.indexOf(box) - 1],
      ArrowRight: row[row.indexOf(box) + 1],
    };
    if (event.key in neighbours) {
      event.preventDefault();
      this.drawn.get(neighbours[event.key] ?? box)?.focus();
    }
  }

  /**
   * Says what the lit frames cost, and where they are if they are not in view.
   * @param {Lighting} lighting
   */
  status({ subject, has }) {
    const cost = this.paths.through(has);
    if (cost.every((it) => it === 0)) {
      return `No frame of the graph matches${this.tree.pruned ? ", though one of the small paths that were pruned may" : ""}.`;
    }
    const zoomed = this.zoomed.parent ? ` The graph is zoomed in on ${this.zoomed.name}.` : "";
    return `${subject}: ${shares(cost)}.${this.matches(has).length > 0 ? zoomed : " None is in view; press n to go to one."}`;
  }

  explain() {
    byId("flame-status").textContent = this.lighting && this.status(this.lighting);

    const { view, tree } = this.paths;
    const side = view.width === "both" ? "whichever side has more of each stack" : `the ${view.width} side`;
    const whole = this.zoomed.parent ? "the frame that is zoomed in on" : "the whole profile";
    byId("flame-caption").textContent = [
      view.inverted ? "The top row is where the cost is spent, with callers below it." : "Callers are above their callees.",
      `A frame's width is its share of the ${data.metric} of ${whole}${data.hasSides ? `, on ${side}` : ""}.`,
      tree.pruned &&
        `${tree.pruned.paths.toLocaleString("en")} small call paths were pruned into [smaller calls]: ` +
          `${percent(tree.pruned.largest)} of the total each at most, and ${percent(tree.pruned.share)} together.`,
    ]
      .filter(Boolean)
      .join(" ");
  }

  /** @param {Box} box */
  describe(box) {
    const growth = box.cost[1] - box.cost[0];
    const share = growth / (data.totals[1] - data.totals[0]);
    const ofGrowth = data.outcome === "regression" && share > 0 && share < 10 ? `, or ${percent(share)} of the total's growth` : "";
    const ofFrame = this.paths.trend(box) === "same" ? ", within noise" : ofGrowth;
    const verdict = box.parent ? ofFrame : OF_WHOLE[data.outcome];
    const link = (/** @type {Change} */ { suspect, place, confidence }) =>
      suspect
        ? element("a", { href: `#suspect-${suspect}` }, `suspect ${suspect} at ${place} (${confidence})`)
        : element("span", {}, `${place} (not a suspect)`);
    const links = data.changes.filter((it) => box.parent && it.frames.includes(box.name)).map(link);
    const untouched = box.parent ? "No change of the diff touches it." : "Choose a frame to see the changes that touch it.";
    const changes = links.length > 0 ? ["Touched by ", ...links.flatMap((it) => [", ", it]).slice(1), "."] : [untouched];
    byId("flame-detail").replaceChildren(
      element("code", {}, box.name),
      element("div", {}, shares(box.cost) + (data.hasSides ? `: ${signed(growth)}${verdict}.` : ".")),
      element("div", { hidden: data.changes.length === 0 }, ...changes),
    );
  }
}

const flame = data.tree && byId("flame") && new Flame(data.tree);
