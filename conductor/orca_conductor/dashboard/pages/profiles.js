import { links } from "../address.js";
import { h } from "../dom.js";
import { command, empty } from "../parts/empty.js";
import { chips, heading } from "../parts/layout.js";
import { pagedList } from "../parts/table.js";

const TOOLS_SHOWN = 5;

export function profilesPage(view, signal) {
  const region = h("div");
  view.replaceChildren(
    heading("Profiles", { about: "A profile is an agent's model, instructions, tools and limits." }),
    region,
  );
  const advice = "Describe an agent in an AgentProfile manifest, and apply it:";
  pagedList(region, signal, {
    route: "profiles",
    show: (profiles) => h("div.gallery", profiles.map(tile)),
    none: () => h("div.card", empty("profiles", "No profiles yet", advice, command("orcactl apply -f agent.yaml"))),
  });
}

function tile({ name, description, runtime, model, tools }) {
  const more = tools.length - TOOLS_SHOWN;
  return h(
    "a.card.profile",
    { href: links.profile(name), "data-key": name },
    h("h2", name),
    h("span.muted", `${runtime} · ${model ?? "default model"}`),
    h("p", description),
    chips([...tools.slice(0, TOOLS_SHOWN), ...(more > 0 ? [`+${more}`] : [])]),
  );
}
