import { address, links } from "../address.js";
import { list } from "../api.js";
import { h, paint } from "../dom.js";
import { compact, count, counted, duration, money, percent } from "../format.js";
import { live } from "../live.js";
import { chart } from "../parts/chart.js";
import { menu, profileMenu } from "../parts/filters.js";
import { card, heading, muted, tiles } from "../parts/layout.js";
import { noRuns, profileLink, runsTable } from "../parts/listings.js";
import { table } from "../parts/table.js";
import { loadUsage, RANGES, summed } from "../usage.js";

const BUSIEST = 8;
const ROUND_MS = [10, 20, 50, 100, 200, 500, 1e3, 2e3, 4e3, 1e4, 2e4, 4e4, 6e4, 12e4, 24e4, 6e5, 12e5, 36e5];

const series = (name, colour, value) => ({ name, colour, value });
const allTokens = (sums) => sums.input + sums.cached + sums.output;

const CHARTS = [
  { title: "Runs", format: count, series: [series("ended", "first", (period) => period.runs)] },
  { title: "Errors", format: count, series: [series("failed or interrupted", "bad", (period) => period.errors)] },
  {
    title: "Latency",
    format: duration,
    scale: (most) => ROUND_MS.find((top) => top >= (most || 1000)) ?? Math.ceil(most / 72e5) * 72e5,
    series: [series("mean duration", "second", (period) => period.meanMs)],
  },
  {
    title: "Tokens",
    format: compact,
    series: [
      series("input", "first", (period) => period.input),
      series("cached", "third", (period) => period.cached),
      series("output", "second", (period) => period.output),
    ],
  },
];

const PROFILE_COLUMNS = [
  ["Profile", (row) => profileLink(row.id), "main"],
  ["Runs", (row) => count(row.runs), "number"],
  ["Errors", (row) => count(row.errors), "number"],
  ["Mean duration", (row) => duration(row.meanMs), "number extra"],
  ["Tokens", (row) => compact(allTokens(row)), "number"],
  ["Cost", (row) => (row.cost === null ? muted("unknown") : money(row.cost)), "number extra"],
];

export async function overviewPage(view, signal) {
  const [figures, recent, busiest] = [h("div.stack"), h("div"), h("div")];
  const charts = CHARTS.map(chart);
  const grid = h(
    "div.charts",
    { hidden: true },
    charts.map(({ element }) => element),
  );
  const changed = () => refreshes.forEach((refresh) => refresh());
  const ranges = menu(
    "range",
    "Period",
    [...RANGES].map(([value, { name }]) => [value, name]),
    changed,
  );
  view.replaceChildren(
    heading("Overview", { actions: [await profileMenu(changed), ranges] }),
    figures,
    grid,
    recent,
    busiest,
  );

  async function loadFigures() {
    const asked = location.hash;
    const { range, profile } = address().query;
    const [{ rows, periods }, running] = await Promise.all([
      loadUsage(RANGES.get(range) ?? RANGES.get(""), profile),
      list("runs", { profile, status: "running", limit: 1 }),
    ]);
    if (asked === location.hash) {
      charts.forEach((one) => one.show(periods));
      grid.hidden = rows.length === 0;
      paint(busiest, rows.length > 0 && byProfile(rows));
    }
    const hint = rows.length === 0 && h("p.muted", "The charts appear once a run of this period has ended.");
    return [headline(summed(rows), running.total), hint];
  }

  async function loadRecent() {
    const { profile } = address().query;
    const { items } = await list("runs", { profile, limit: 6 });
    return card(
      "Latest runs",
      items.length ? runsTable(items) : noRuns(),
      h("a", { href: links.runs({ profile }) }, "All runs"),
    );
  }

  const refreshes = [live(figures, signal, loadFigures, 5), live(recent, signal, loadRecent)];
}

function headline(sums, running) {
  const priceNote = sums.partlyPriced ? "priced models only" : "at list prices";
  return tiles([
    ["Runs", count(sums.runs), `and ${count(running)} running now`],
    ["Error rate", sums.runs ? percent(sums.errors / sums.runs) : "–", counted(sums.errors, "error")],
    ["Mean duration", sums.runs ? duration(sums.meanMs) : "–", "of a whole run"],
    ["Tokens", compact(allTokens(sums)), `${compact(sums.output)} of them output`],
    [
      "Cost",
      sums.cost === null ? "–" : money(sums.cost),
      sums.runs && sums.cost === null ? "no price is known" : priceNote,
    ],
  ]);
}

function byProfile(rows) {
  const profiles = [...Map.groupBy(rows, (row) => row.profile)].map(([id, own]) => ({ id, ...summed(own) }));
  return card("Busiest profiles", table(PROFILE_COLUMNS, profiles.sort((a, b) => b.runs - a.runs).slice(0, BUSIEST)));
}
