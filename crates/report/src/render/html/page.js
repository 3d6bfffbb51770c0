// The page's data, and the helpers that the other scripts share. The scripts are joined into one.

/**
 * @typedef {[number, number]} Pair Before and after.
 * @typedef {[number, number, number, number, boolean]} Path Caller, name, own cost before and after, is inlined library code.
 * @typedef {{ paths: number, largest: number, share: number }} Pruned
 * @typedef {{ names: string[], paths: Path[], pruned: Pruned | null, scatter: { per_sample: Pair, relative: Pair } }} Tree
 * @typedef {{ suspect?: number, confidence?: string, place: string, frames: string[] }} Change
 * @typedef {[string, string | null, Pair, Pair, boolean]} FunctionRow Name, module, own cost, total cost, is beyond noise.
 * @typedef {object} Data
 * @property {string} metric
 * @property {"nanoseconds" | "bytes" | "count"} unit
 * @property {boolean} hasSides
 * @property {"regression" | "improvement" | "pass" | "inconclusive"} outcome
 * @property {number} drift
 * @property {Pair} totals
 * @property {Tree | null} tree
 * @property {Change[]} changes
 * @property {FunctionRow[]} functions
 * @property {number} functionCount
 */

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/**
 * Strings among the children become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/**
 * Spells a value as the rest of the report does.
 * @param {number} value
 */
function amount(value) {
  const size = Math.abs(value);
  if (size === 0 || (data.unit === "count" && size < 1e5 && (size % 1 === 0 || size >= 100))) {
    return value.toFixed(0);
  }
  const step = data.unit === "bytes" ? 1024 : 1000;
  const names = {
    count: ["", "k", "M", "G", "T"],
    nanoseconds: [" ns", " µs", " ms", " s"],
    bytes: [" B", " KiB", " MiB", " GiB", " TiB"],
  }[data.unit];
  let at = 0;
  while (size / step ** at >= 999.5 && at + 1 < names.length) at += 1;
  const decimals = [99.95, 9.995].filter((bound) => size / step ** at < bound).length;
  return (value / step ** at).toFixed(decimals) + names[at];
}

/** @param {number} value */
function signed(value) {
  return (value > 0 ? "+" : "") + amount(value);
}

/** @param {number} share */
function percent(share) {
  if (!Number.isFinite(share)) return "no share";
  return share > 0 && share < 0.001 ? "<0.1%" : `${(share * 100).toFixed(Math.abs(share) < 0.0995 ? 1 : 0)}%`;
}

/**
 * Each side's cost, and its share of that side's total.
 * @param {Pair} cost
 */
function shares(cost) {
  const side = (/** @type {0 | 1} */ at) => `${amount(cost[at])} (${percent(cost[at] / data.totals[at])} of the`;
  return data.hasSides ? `${side(0)} total before) → ${side(1)} total after)` : `${side(1)} total)`;
}

addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((it) => (it.open = true)));
