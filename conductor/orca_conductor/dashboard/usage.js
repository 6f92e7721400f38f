// The usage ledger, summed into the periods of a chart.

import { get } from "./api.js";

const HOUR_MS = 3_600_000;
const named = (options) => new Intl.DateTimeFormat(undefined, options);
const hour = named({ hour: "numeric", minute: "2-digit" });
const dayAndHour = named({ weekday: "short", hour: "numeric", minute: "2-digit" });
const localDay = named({ month: "short", day: "numeric" });
const utcDay = named({ month: "short", day: "numeric", timeZone: "UTC" });

export const RANGES = new Map([
  ["", { name: "Last 24 hours", periods: 24, hours: 1, tick: hour, label: dayAndHour }],
  ["7d", { name: "Last 7 days", periods: 28, hours: 6, tick: localDay, label: dayAndHour }],
  ["30d", { name: "Last 30 days (UTC)", periods: 30, hours: 24, tick: utcDay, label: utcDay }],
]);

export function summed(rows) {
  const sum = (value) => rows.reduce((total, row) => total + value(row), 0);
  const runs = sum((row) => row.runs);
  const priced = rows.filter((row) => row.costUsd !== undefined).length;
  return {
    runs,
    errors: sum((row) => row.errors),
    meanMs: runs ? (1000 * sum((row) => row.seconds)) / runs : null,
    input: sum(({ usage }) => usage.inputTokens),
    cached: sum(({ usage }) => usage.cacheReadTokens + usage.cacheCreateTokens),
    output: sum(({ usage }) => usage.outputTokens),
    cost: priced ? sum((row) => row.costUsd ?? 0) : null,
    partlyPriced: priced < rows.length,
  };
}

export async function loadUsage(range, profile) {
  const size = range.hours * HOUR_MS;
  const days = Math.ceil((range.periods * range.hours) / 24) + 1;
  const all = await get("usage", { days, by: range.hours < 24 ? "hour" : "day" });
  const periodOf = (row) => Math.floor(Date.parse(row.start) / size);
  // The browser's clock may be behind the conductor's.
  const last = Math.max(Math.floor(Date.now() / size), all.length ? periodOf(all.at(-1)) : 0);
  const first = last - range.periods + 1;
  const rows = all.filter((row) => periodOf(row) >= first && (!profile || row.profile === profile));
  const byPeriod = Map.groupBy(rows, periodOf);
  const periods = Array.from({ length: range.periods }, (_, index) => {
    const start = (first + index) * size;
    return {
      tick: range.tick.format(start),
      label: range.label.format(start),
      ...summed(byPeriod.get(first + index) ?? []),
    };
  });
  return { rows, periods };
}
