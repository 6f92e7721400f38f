import { h } from "../dom.js";
import { noMatches } from "../parts/empty.js";
import { profileMenu, searchBox } from "../parts/filters.js";
import { heading } from "../parts/layout.js";
import { noSessions, sessionsTable } from "../parts/listings.js";
import { pagedList } from "../parts/table.js";

export async function sessionsPage(view, signal) {
  const region = h("div.card");
  const changed = () => refresh();
  const actions = [searchBox("q", "Search sessions", changed), await profileMenu(changed)];
  view.replaceChildren(heading("Sessions", { actions }), region);
  const refresh = pagedList(region, signal, {
    route: "sessions",
    filters: ["profile", "q"],
    show: sessionsTable,
    none: (filtered) => (filtered ? noMatches("sessions") : noSessions()),
  });
}
