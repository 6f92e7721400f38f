import { links } from "../address.js";
import { getRun, list } from "../api.js";
import { h } from "../dom.js";
import { count, duration, revealed } from "../format.js";
import { live } from "../live.js";
import { approvalCard } from "../parts/approval.js";
import { command, empty } from "../parts/empty.js";
import { badge, card, heading, muted, when } from "../parts/layout.js";
import { runTitle } from "../parts/listings.js";
import { notify } from "../parts/notices.js";
import { table } from "../parts/table.js";

const PENDING_SHOWN = 50;
const DECIDED_SHOWN = 10;

const decidedAt = (approval) => approval.decidedAt ?? approval.requestedAt;
const summary = ({ toolName, input }) => `${toolName} ${revealed(JSON.stringify(input).slice(0, 200))}`;

const DECIDED_COLUMNS = [
  ["Call", (approval) => h("a.lead", { href: links.run(approval.runId) }, h("code", summary(approval))), "main"],
  ["Decision", (approval) => badge(approval.status)],
  ["By", (approval) => approval.decidedBy ?? muted("nobody"), "extra"],
  ["Reason", (approval) => h("span", { title: approval.reason }, approval.reason), "extra"],
  ["When", (approval) => when(decidedAt(approval)), "number"],
];

export function approvalsPage(view, signal) {
  const [pending, decided] = [h("div.stack"), h("div")];
  const about = "Tool calls that wait for a person. One that nobody decides in time is denied.";
  view.replaceChildren(heading("Approvals", { about }), pending, decided);

  function afterDecision(approval) {
    notify(`you ${approval.status} ${approval.toolName}`);
    refreshes.forEach((refresh) => refresh());
  }

  // Who is asking does not change, so each run is read once for as long as it has a request on the page.
  let runs = new Map();
  async function loadPending() {
    const page = await list("approvals", { limit: PENDING_SHOWN });
    const read = async (id) => [id, runs.get(id) ?? (await getRun(id))];
    runs = new Map(await Promise.all([...new Set(page.items.map(({ runId }) => runId))].map(read)));
    return waiting(page, runs, afterDecision);
  }

  const refreshes = [live(pending, signal, loadPending), live(decided, signal, loadDecided, 5)];
}

function waiting({ items, total }, runs, afterDecision) {
  if (!total) {
    const advice = "To make a tool wait for a decision, name it in the profile:";
    return h("div.card", empty("approvals", "Nothing is waiting", advice, command("approvals: [bash]")));
  }
  // Oldest first, so that a new request never slides under a pointer that is about to approve another.
  const cards = items.toReversed().map((approval) => {
    const minutes = Math.max(1, Math.ceil((Date.parse(approval.expiresAt) - Date.now()) / 60_000));
    const run = runs.get(approval.runId);
    const aside = [
      h("span.muted", `${duration(minutes * 60_000)} left`),
      h("span.origin.muted", `${run.subTask.profile} · `, h("a", { href: links.run(run.id) }, runTitle(run))),
    ];
    return approvalCard(approval, aside, afterDecision);
  });
  const unseen = total - items.length;
  return [cards, unseen > 0 && h("p.muted", `${count(unseen)} more will appear as these are decided.`)];
}

async function loadDecided() {
  const asked = ["approved", "denied", "expired"].map((status) => list("approvals", { status, limit: DECIDED_SHOWN }));
  const all = (await Promise.all(asked)).flatMap(({ items }) => items);
  const latest = all.sort((a, b) => decidedAt(b).localeCompare(decidedAt(a))).slice(0, DECIDED_SHOWN);
  return latest.length > 0 && card("Latest decisions", table(DECIDED_COLUMNS, latest));
}
