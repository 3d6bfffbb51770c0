// The flame graph's boxes. Each is made when it is first needed, so a view costs what it shows.

/**
 * @typedef {object} Box
 * @property {string} name
 * @property {Box | null} parent
 * @property {Pair} cost
 * @property {number} width
 * @property {[number, number][]} members The path that it stands at, and the path whose cost it counts.
 * @property {Box[]} [children]
 * @typedef {{ inverted: boolean, showsLibrary: boolean, width: string }} View
 */

class Paths {
  /**
   * @param {Tree} tree
   * @param {View} view
   */
  constructor(tree, view) {
    this.tree = tree;
    this.view = view;
    /** For each path, itself or else the nearest caller that is shown. @type {number[]} */
    const shown = [];
    /** @type {number[][]} */
    this.callees = tree.paths.map(() => []);
    /** @type {Pair[]} */
    this.costs = tree.paths.map(() => [0, 0]);
    this.callers = tree.paths.map(([caller, , before, after, isLibrary], at) => {
      shown[at] = isLibrary && !view.showsLibrary ? (shown[caller] ?? 0) : at;
      if (at > 0 && shown[at] === at) this.callees[shown[caller]].push(at);
      this.costs[shown[at]][0] += before;
      this.costs[shown[at]][1] += after;
      return shown[caller];
    });
    const own = this.costs.map(([before, after]) => Math.abs(before) + Math.abs(after));
    // With the larger side of each stack, one that vanished keeps its width.
    const [before, after] = [view.width !== "after", view.width !== "before"].map(Number);
    this.widths = this.costs.map((cost) => Math.max(Math.abs(cost[0]) * before, Math.abs(cost[1]) * after));
    this.ownWidths = [...this.widths];
    for (let at = tree.paths.length - 1; at > 0 && !view.inverted; at -= 1) {
      this.widths[this.callers[at]] += this.widths[at];
      this.costs[this.callers[at]][0] += this.costs[at][0];
      this.costs[this.callers[at]][1] += this.costs[at][1];
    }
    const counted = view.inverted ? [...own.keys()].filter((at) => own[at] > 0) : [0];
    this.root = this.box("all", null, counted.map((at) => [at, at]));
  }

  /** @param {Box} box */
  children(box) {
    if (!box.children) {
      /** @type {Map<string, [number, number][]>} */
      const groups = new Map();
      for (const member of box.members.flatMap((it) => this.steps(it, box))) {
        const name = this.name(member[0]);
        (groups.get(name) ?? groups.set(name, []).get(name))?.push(member);
      }
      box.children = [...groups].map(([name, members]) => this.box(name, box, members));
      box.children.sort((one, other) => other.width - one.width);
    }
    return box.children;
  }

  /**
   * The cost of the stacks that pass through a function whose name passes a test.
   * @param {(name: string) => boolean} test
   */
  through(test) {
    const passes = this.tree.names.map(test);
    const isInside = [false];
    /** @type {Pair} */
    const cost = [0, 0];
    this.tree.paths.forEach(([caller, name, before, after], at) => {
      isInside[at] = at > 0 && (isInside[caller] || passes[name]);
      cost[0] += isInside[at] ? before : 0;
      cost[1] += isInside[at] ? after : 0;
    });
    return cost;
  }

  /**
   * Finds a box of a function whose name passes a test, on the widest stack that has one in this view.
   * @param {(name: string) => boolean} test
   */
  find(test) {
    const passes = this.tree.names.map(test);
    const isInside = [false];
    let widest = 0;
    for (let at = 1; at < this.tree.paths.length; at += 1) {
      isInside[at] = isInside[this.callers[at]] || passes[this.tree.paths[at][1]];
      if (isInside[at] && this.ownWidths[at] > (widest && this.ownWidths[widest])) widest = at;
    }

    const names = [];
    for (let at = widest; at > 0; at = this.callers[at]) names.push(this.name(at));
    /** @type {Box | undefined} */
    let box = this.root;
    for (const name of this.view.inverted ? names : names.reverse()) {
      box = box && this.children(box).find((child) => child.name === name);
      if (test(name)) return box;
    }
    return undefined;
  }

  /**
   * A difference counts if it is three standard errors beyond both no change and the machine's drift.
   * @param {Box} box
   */
  trend({ cost: [before, after], parent }) {
    if (!parent && data.outcome === "improvement") return "shrank";
    if (!parent) return data.outcome === "regression" && after > before ? "grew" : "same";
    const { per_sample: each, relative } = this.tree.scatter;
    const variance = [before, after].map((cost, at) => (Math.abs(cost) + each[at]) * each[at] + relative[at] * cost ** 2);
    const noise = 3 * Math.sqrt(variance[0] + variance[1]);
    const changes = [after - before, after - before * data.drift];
    if (changes.every((change) => change > noise)) return "grew";
    if (changes.every((change) => change < -noise)) return after === 0 ? "vanished" : "shrank";
    return "same";
  }

  /** @param {number} at */
  name(at) {
    return this.tree.names[this.tree.paths[at][1]];
  }

  /**
   * @param {[number, number]} member
   * @param {Box} box
   * @returns {[number, number][]}
   */
  steps([at, counted], box) {
    if (!this.view.inverted) return this.callees[at].map((callee) => [callee, callee]);
    const next = box.parent ? this.callers[at] : at;
    return next > 0 ? [[next, counted]] : [];
  }

  /**
   * @param {string} name
   * @param {Box | null} parent
   * @param {[number, number][]} members
   * @returns {Box}
   */
  box(name, parent, members) {
    const sum = (/** @type {(at: number) => number} */ of) => members.reduce((all, [, at]) => all + of(at), 0);
    const cost = /** @type {Pair} */ ([0, 1].map((side) => sum((at) => this.costs[at][side])));
    return { name, parent, members, cost, width: sum((at) => this.widths[at]) };
  }
}
