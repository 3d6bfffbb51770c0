// The table of functions, which sorts by any column.

/** @typedef {{ title: string, value: (row: FunctionRow) => number | string, spell?: (value: number) => string }} Column */

const PAGE = 15;

/** @returns {Column[]} */
function columns() {
  /** @type {(title: string, at: 2 | 3) => Column[]} */
  const costs = (title, at) =>
    data.hasSides
      ? [
          { title: `${title} before`, value: (row) => row[at][0], spell: amount },
          { title: `${title} after`, value: (row) => row[at][1], spell: amount },
          { title: `${title} change`, value: (row) => row[at][1] - row[at][0], spell: signed },
        ]
      : [
          { title, value: (row) => row[at][1], spell: amount },
          { title: "share of all", value: (row) => row[at][1] / data.totals[1], spell: percent },
        ];
  return [...costs("self", 2), ...costs("total", 3), { title: "function", value: (row) => row[0] }];
}

function addFunctions() {
  const all = columns();
  const state = { column: all[data.hasSides ? 2 : 0], descending: true, rows: PAGE };
  const [head, body] = byId("functions").children;

  /** @type {(row: FunctionRow, column: Column) => HTMLElement} */
  const cell = (row, { title, value, spell }) => {
    if (!spell) {
      const name = element("button", { className: "name", disabled: !flame, onclick: () => flame?.showFunction(row[0]) }, row[0]);
      return element("td", {}, name, element("i", {}, row[1] ? ` ${row[1]}` : ""));
    }
    const number = Number(value(row));
    const trend = number > 0 ? "grew" : "shrank";
    const standsOut = title === "self change" && row[4];
    return element("td", { className: standsOut ? trend : "" }, (standsOut ? MARKS[trend] : "") + spell(number));
  };

  const draw = () => {
    const query = byId("functions-filter").value.trim().toLowerCase();
    const rows = data.functions.filter((row) => row[0].toLowerCase().includes(query));
    const { value } = state.column;
    rows.sort((one, other) => (Number(value(one) > value(other)) - Number(value(one) < value(other))) * (state.descending ? -1 : 1));
    const shown = rows.slice(0, state.rows);
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...all.map((column) => cell(row, column)))));
    const order = state.descending ? "descending" : "ascending";
    head.querySelectorAll("th").forEach((it, at) => (it.ariaSort = all[at] === state.column ? order : null));
    const leftOut = data.functionCount - data.functions.length;
    byId("functions-more").hidden = shown.length === rows.length;
    byId("functions-note").textContent =
      `${shown.length} of ${rows.length.toLocaleString("en")} functions. ` +
      "Self is a function's own code, without inlined library code, which has rows of its own. Total includes all that it calls." +
      (data.hasSides ? " ▲ and ▼ mark changes beyond noise." : "") +
      (leftOut > 0 ? ` The ${leftOut.toLocaleString("en")} cheapest were pruned, and are in the JSON.` : "");
  };

  /** @param {Column} column */
  const heading = (column) => {
    const sort = () => {
      state.descending = state.column === column ? !state.descending : Boolean(column.spell);
      state.column = column;
      draw();
    };
    return element("th", {}, element("button", { onclick: sort }, column.title));
  };
  head.append(element("tr", {}, ...all.map(heading)));
  byId("functions-filter").oninput = draw;
  byId("functions-more").onclick = () => {
    state.rows *= 4;
    draw();
  };
  draw();
}

if (byId("functions")) addFunctions();
