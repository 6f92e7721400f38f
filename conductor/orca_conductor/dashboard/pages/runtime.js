import { get } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { live } from "../live.js";
import { command, empty } from "../parts/empty.js";
import { card, heading, tiles } from "../parts/layout.js";
import { noSessions, sessionsTable } from "../parts/listings.js";
import { runnerCard } from "../parts/runner.js";
import { pagedList } from "../parts/table.js";

export function runtimePage(view, signal) {
  const [fleet, sessions] = [h("div.stack"), h("div")];
  const about = "The runners, as this conductor sees them. Their figures cover every tenant.";
  view.replaceChildren(heading("Runtime", { about }), fleet, card("This tenant's sessions", sessions));
  live(fleet, signal, async () => {
    const runners = await get("topology");
    if (runners.length) return [totals(runners), h("div.runners", runners.map(runnerCard))];
    const advice = "Apply a Runner resource, or give the conductor RUNNER_URLS. To see why a Runner is not ready:";
    return h("div.card", empty("runtime", "No runners", advice, command("kubectl get runners")));
  });
  pagedList(sessions, signal, { route: "sessions", show: sessionsTable, none: noSessions });
}

function totals(runners) {
  // What an unreachable runner last said of itself may no longer be true.
  const answering = runners.filter((runner) => runner.state !== "unreachable");
  const sum = (value) => count(answering.reduce((total, runner) => total + (value(runner) ?? 0), 0));
  const inState = (state) => runners.filter((runner) => runner.state === state).length;
  const unwell = ["draining", "unreachable"].filter(inState).map((state) => `${inState(state)} ${state}`);
  return tiles([
    ["Live runners", `${inState("live")} of ${runners.length}`, unwell.join(", ") || "all take new sessions"],
    ["Sessions", sum((runner) => runner.activeSessions), "held by runners"],
    ["Running", sum((runner) => runner.activeRuns), `${sum((runner) => runner.sandboxes?.queued)} queued`],
    [
      "Warm sandboxes",
      sum((runner) => runner.sandboxes?.warm),
      `${sum((runner) => runner.sandboxes?.starting)} starting`,
    ],
    ["Bound sandboxes", sum((runner) => runner.sandboxes?.bound), "one session each"],
  ]);
}
