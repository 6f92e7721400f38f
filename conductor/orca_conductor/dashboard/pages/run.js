import { account } from "../account.js";
import { links } from "../address.js";
import { getRun, listAll, path, request, send, unreachable } from "../api.js";
import { h, paint } from "../dom.js";
import { count, dateAndTime, duration } from "../format.js";
import { live } from "../live.js";
import { acting, confirmed } from "../parts/actions.js";
import { icon } from "../parts/icons.js";
import { card, facts, heading, muted } from "../parts/layout.js";
import { profileLink, runDuration, runTitle } from "../parts/listings.js";
import { report } from "../parts/notices.js";
import { delegationTree } from "../parts/tree.js";
import { follow } from "../stream.js";
import { RunRecord } from "../transcript/record.js";
import { Sheet } from "../transcript/sheet.js";

const REDRAW_MS = 250;

export async function runPage(view, signal, id) {
  let run = await getRun(id);
  if (signal.aborted) return;
  const sheet = new Sheet(signal, run.status === "running");
  const record = new RunRecord(run, sheet);
  const [top, figures, tree] = [h("div"), h("div.stack"), h("div")];
  view.classList.add("filling");
  view.replaceChildren(top, h("div.split", h("div.card.reading", sheet.element), h("div.side", tree, figures)));

  function draw() {
    const running = run.status === "running";
    const actions = [
      h("button", { onclick: acting(() => download(id)) }, icon("download"), "Events"),
      running &&
        account.mayAct &&
        h("button.danger", { onclick: acting(() => cancel(id)) }, icon("stop"), "Cancel run"),
    ];
    const status = running && record.waiting ? "waiting" : run.status;
    paint(top, heading(runTitle(run), { parent: "runs", status, actions }));
    paint(figures, details(run, record));
  }

  const redrawing = setInterval(draw, REDRAW_MS);
  const rest = () => clearInterval(redrawing);
  signal.addEventListener("abort", rest);
  draw();

  const refresh = live(tree, signal, async () => {
    if (run.status === "running") {
      const latest = await getRun(id);
      // Two refreshes may cross, and a run that has ended never runs again.
      if (run.status === "running") run = latest;
    }
    return family(run);
  });
  follow(id, signal, record.receive).then(async () => {
    if (signal.aborted) return;
    await refresh();
    draw();
    if (run.status !== "running") rest();
  }, report);
}

async function family(run) {
  const { items, total } = await listAll("runs", { rootId: run.rootId ?? run.id });
  if (!total) return null;
  const root = run.rootId ? await getRun(run.rootId) : run;
  const cut = total > items.length && muted(`${count(items.length)} of ${count(total)}`);
  return card("Delegation", delegationTree(root, items, run.id), cut);
}

function details(run, record) {
  const { profile, sessionId, files } = run.subTask;
  const usage = run.status === "running" ? record.usage : run.usage;
  const cached = (number) => number > 0 && count(number);
  return [
    card(
      "Timing and usage",
      facts([
        ["Duration", runDuration(run)],
        ["First text", record.firstTextMs !== null && duration(record.firstTextMs)],
        ["Tool calls", count(record.toolCalls)],
        ["Events", count(record.events)],
        ["Input tokens", count(usage.inputTokens ?? 0)],
        ["Output tokens", count(usage.outputTokens ?? 0)],
        ["Read from cache", cached(usage.cacheReadTokens)],
        ["Written to cache", cached(usage.cacheCreateTokens)],
      ]),
    ),
    card(
      "Details",
      facts([
        ["Profile", profileLink(profile)],
        ["Session", h("a.plain", { href: links.session(sessionId) }, h("code", sessionId))],
        ["Run", h("code", run.id)],
        ["Started", dateAndTime(run.startedAt)],
        ["Files", files?.join(", ")],
      ]),
    ),
  ];
}

async function cancel(id) {
  const consequence = "The runs that it delegated stop too. What its tools have done is not undone.";
  if (await confirmed("Cancel this run?", consequence, "Cancel run")) await send("DELETE", path`runs/${id}`);
}

async function download(id) {
  const response = await request("GET", path`runs/${id}/events`);
  const href = URL.createObjectURL(await response.blob().catch(() => Promise.reject(unreachable())));
  h("a", { href, download: `${id}.ndjson` }).click();
  URL.revokeObjectURL(href);
}
