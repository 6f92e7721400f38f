// Tables, and lists that page.

import { address, setQuery } from "../address.js";
import { list } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { live } from "../live.js";

const PAGE_ROWS = 25;

/** A column is `[title, cell, classes?]`. `main` takes the spare width, and `extra` is dropped on a narrow screen. */
export function table(columns, rows, keyOf = (row) => row.id) {
  const cells = (row) => columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row)));
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title)),
      ),
    ),
    h(
      "tbody",
      rows.map((row) => h("tr", { "data-key": keyOf(row) }, cells(row))),
    ),
  );
}

/** Keeps a page of `route` in `region`. The page's number and the values of `filters` come from the URL. */
export function pagedList(region, signal, { route, filters = [], show, none }) {
  const turnTo = (page) => {
    setQuery({ page: page > 1 && page });
    refresh();
  };
  const refresh = live(region, signal, async () => {
    const { query } = address();
    const page = Math.max(1, parseInt(query.page) || 1);
    const chosen = Object.fromEntries(filters.map((name) => [name, query[name]]));
    const offset = (page - 1) * PAGE_ROWS;
    const { items, total } = await list(route, { ...chosen, limit: PAGE_ROWS, offset });
    if (!total) return none(Object.values(chosen).some(Boolean));
    const last = Math.ceil(total / PAGE_ROWS);
    const step = (label, to, possible) =>
      h("button", { "aria-disabled": String(!possible), onclick: () => possible && turnTo(to) }, label);
    const range = items.length ? `${count(offset + 1)}–${count(offset + items.length)}` : "Past the last";
    const steps = [step("Previous", Math.min(page - 1, last), page > 1), step("Next", page + 1, page < last)];
    return [
      show(items),
      (last > 1 || page > 1) && h("div.pager", h("span.muted", `${range} of ${count(total)}`), steps),
    ];
  });
  return refresh;
}
