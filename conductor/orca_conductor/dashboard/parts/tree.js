// A run and everything that it delegated, on one time axis.

import { links } from "../address.js";
import { h } from "../dom.js";
import { elapsed } from "../format.js";
import { toneOf } from "./layout.js";
import { runDuration, runTitle } from "./listings.js";

export function delegationTree(root, descendants, currentId) {
  const oldestFirst = descendants.toReversed();
  const children = Map.groupBy(oldestFirst, (run) => run.subTask.parentId);
  const span = Math.max(1, ...[root, ...descendants].map((run) => elapsed(root.startedAt, run.finishedAt)));
  const share = (start, end) => `${(100 * elapsed(start, end)) / span}%`;

  const branch = (run) =>
    h(
      "li",
      { "data-key": run.id },
      h(
        "a",
        { href: links.run(run.id), title: runTitle(run), "aria-current": run.id === currentId && "page" },
        h("strong", run.subTask.profile),
        h("span.muted", `${run.status} · ${runDuration(run)}`),
        h(
          "span.track",
          h("i", {
            class: toneOf(run.status),
            style: { left: share(root.startedAt, run.startedAt), width: share(run.startedAt, run.finishedAt) },
          }),
        ),
      ),
      children.has(run.id) && h("ul", children.get(run.id).map(branch)),
    );
  return h("ul.tree", branch(root));
}
