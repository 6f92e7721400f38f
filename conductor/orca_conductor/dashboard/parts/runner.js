// One runner of the topology.

import { h } from "../dom.js";
import { ago, count, counted, duration, elapsed, mebibytes, sentence } from "../format.js";
import { icon } from "./icons.js";
import { badge, chips, facts, muted, when } from "./layout.js";
import { table } from "./table.js";

const MOST_CELLS = 120;
const SANDBOX_STATES = [
  ["bound", "first"],
  ["warm", "third"],
  ["starting", "quiet"],
];

const notProbed = () => muted("not probed");
const part = (title, content, aside) =>
  h("div.part", { "data-key": title }, h("header", h("h3", title), aside), content);
const warning = (text) => h("p.note.bad", icon("warning"), h("span", sentence(text)));

const WORKER_COLUMNS = [
  ["Worker", (worker) => h("code", { title: `First seen ${ago(worker.firstSeenAt)}` }, worker.instanceId), "main"],
  ["In flight", (worker) => worker.inflight ?? notProbed(), "number"],
  ["Served", (worker) => count(worker.runsServed), "number"],
  ["Memory", (worker) => (worker.memory ? mebibytes(worker.memory.rssBytes) : notProbed()), "number"],
  ["Seen", (worker) => when(worker.lastSeenAt), "number extra"],
];

export function runnerCard(runner) {
  const { hash, state, process } = runner;
  const name = h("div.title", h("h2", runner.runner && `${runner.runner} `, h("code", hash)), badge(state));
  const failures = runner.consecutiveFailures > 0 && ` (${counted(runner.consecutiveFailures, "failed probe")})`;
  const stale = state === "unreachable" && runner.lastSeenAt;
  return h(
    "section.card.runner",
    { "data-key": hash, "aria-label": `Runner ${hash}` },
    h("header", name, runner.url && h("code.muted", { title: runner.url }, runner.url)),
    runner.error && warning(`${runner.error}${failures || ""}.${stale ? ` The figures are from ${ago(stale)}.` : ""}`),
    h(
      "div.across",
      facts([
        ["Memory", process ? mebibytes(process.memory.rssBytes) : notProbed()],
        ["CPU time", process ? duration(process.cpuSeconds * 1000) : notProbed()],
        ["Up for", process ? duration(elapsed(process.startedAt, runner.lastSeenAt)) : notProbed()],
        ["Probe", runner.latencyMs === null ? notProbed() : duration(runner.latencyMs)],
      ]),
    ),
    part("Capabilities", null, runner.capabilitiesKnown ? chips(runner.capabilities) : notProbed()),
    part("Sessions", null, runner.capabilitiesKnown ? sessions(runner) : notProbed()),
    sandboxes(runner.sandboxes),
    runner.capabilitiesKnown ? sidecars(runner.sidecars) : part("Sidecar slots", null, notProbed()),
  );
}

function sessions({ sessionsByRuntime, activeRuns }) {
  const held = Object.entries(sessionsByRuntime).map(([runtime, number]) => `${count(number)} ${runtime}`);
  return held.length ? h("span", held.join(", "), muted(` · ${count(activeRuns)} running`)) : muted("none");
}

function sandboxes(counts) {
  if (!counts) return part("Sandboxes", null, notProbed());
  const total = SANDBOX_STATES.reduce((sum, [state]) => sum + counts[state], 0);
  const perCell = Math.max(1, total / MOST_CELLS);
  const cells = SANDBOX_STATES.map(([state, colour]) =>
    Array.from({ length: Math.ceil(counts[state] / perCell) }, () => h("i", { class: colour })),
  );
  const legend = SANDBOX_STATES.map(([state, colour]) =>
    h("span", h("i.swatch", { class: colour }), `${count(counts[state])} ${state}`),
  );
  return part(
    "Sandboxes",
    [total > 0 && h("div.cells", { "aria-hidden": "true" }, cells), counts.problem && warning(counts.problem)],
    h("p.readout", legend, counts.queued > 0 && h("span", `${count(counts.queued)} queued`)),
  );
}

function sidecars(slots) {
  if (!slots.length) return part("Sidecar slots", null, muted("no shared worker"));
  // Slots that are served by the same workers are shown together, so that no worker seems to be several.
  const groups = Map.groupBy(slots, (slot) => slot.observedInstances?.map((worker) => worker.instanceId).join());
  const slotView = ({ runtime, state, activeSessions }) =>
    h(
      "li",
      h("strong", runtime),
      badge(state),
      muted(state === "cold" ? "ready, and quiet" : counted(activeSessions, "session")),
    );
  const groupView = (group) => {
    const workers = group[0].observedInstances;
    return [
      h("ul.slots", group.map(slotView)),
      workers && table(WORKER_COLUMNS, workers, (worker) => worker.instanceId),
      h(
        "p.muted.aside",
        workers
          ? `At least ${counted(workers.length, "worker")} seen. This is not a replica count.`
          : "Workers: not probed",
      ),
    ];
  };
  return part("Sidecar slots", [...groups.values()].map(groupView));
}
