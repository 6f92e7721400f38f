import { h } from "../dom.js";
import { sentence } from "../format.js";
import { noMatches } from "../parts/empty.js";
import { menu, profileMenu } from "../parts/filters.js";
import { heading } from "../parts/layout.js";
import { noRuns, runsTable } from "../parts/listings.js";
import { pagedList } from "../parts/table.js";

const STATUSES = ["running", "ok", "error", "cancelled", "interrupted"];

export async function runsPage(view, signal) {
  const region = h("div.card");
  const changed = () => refresh();
  const statuses = [["", "Any status"], ...STATUSES.map((status) => [status, sentence(status)])];
  const actions = [await profileMenu(changed), menu("status", "Status", statuses, changed)];
  view.replaceChildren(heading("Runs", { actions }), region);
  const refresh = pagedList(region, signal, {
    route: "runs",
    filters: ["profile", "status"],
    show: runsTable,
    none: (filtered) => (filtered ? noMatches("runs") : noRuns()),
  });
}
