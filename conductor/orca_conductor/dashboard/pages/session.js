import { account } from "../account.js";
import { links } from "../address.js";
import { get, path, send } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { live } from "../live.js";
import { acting, confirmed } from "../parts/actions.js";
import { empty } from "../parts/empty.js";
import { card, facts, heading, when } from "../parts/layout.js";
import { home, profileLink, runsTable } from "../parts/listings.js";
import { pagedList } from "../parts/table.js";

export async function sessionPage(view, signal, id) {
  const route = path`sessions/${id}`;
  const end = acting(async () => {
    const consequence = "Its run is cancelled, and its conversation and workspace are deleted. Its runs stay.";
    if (!(await confirmed("End this session?", consequence, "End session"))) return;
    await send("DELETE", route);
    await refresh();
  });
  const load = async () => summary(await get(route), end);
  const [top, runs] = [h("div.stack", await load()), h("div")];
  view.replaceChildren(top, card("Runs", runs));
  const refresh = live(top, signal, load);
  pagedList(runs, signal, {
    route: `${route}/runs`,
    show: runsTable,
    none: () => empty("runs", "No runs", "None has been started in this session, or retention has removed them."),
  });
}

function summary(session, end) {
  const open = account.mayAct && session.status !== "shutdown";
  const chat = links.profile(session.profile, { session: session.id });
  const actions = [
    h("a.button", { href: chat }, open ? "Continue in the playground" : "Read the conversation"),
    open && h("button.danger", { onclick: end }, "End session"),
  ];
  return [
    heading(session.id, { parent: "sessions", status: session.status, actions }),
    h(
      "div.card.across",
      facts([
        ["Profile", profileLink(session.profile)],
        ["Runtime", session.runtime],
        ["Runner", home(session)],
        ["Runs", count(session.runCount)],
        ["Created", when(session.createdAt)],
        ["Last used", when(session.lastUsedAt)],
      ]),
    ),
  ];
}
