import { links } from "../address.js";
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { count, duration } from "../format.js";
import { card, chips, facts, heading } from "../parts/layout.js";
import { playground } from "../transcript/playground.js";

export async function profilePage(view, signal, name) {
  const profile = await get(path`profiles/${name}`);
  const chat = await playground(profile, signal);
  const actions = [
    h("a.button", { href: links.runs({ profile: name }) }, "Runs"),
    h("a.button", { href: links.sessions({ profile: name }) }, "Sessions"),
  ];
  view.classList.add("filling");
  view.replaceChildren(
    heading(name, { parent: "profiles", about: profile.description, actions }),
    h("div.split", chat, h("div.side", settings(profile))),
  );
}

function settings(profile) {
  const some = (names) => names?.length > 0 && chips(names);
  const { limits, systemPrompt } = profile;
  return [
    card(
      "Settings",
      facts([
        ["Runtime", profile.runtime],
        ["Model", profile.model ?? "the runtime's default"],
        ["Worker", profile.workerMode === "static" ? "shared" : "in its own sandbox"],
        ["Tools", some(profile.tools) || "none"],
        ["Need approval", some(profile.approvals)],
        ["Delegates", some(profile.delegates)],
        ["Skills", some(profile.skills)],
        ["MCP servers", some(profile.mcpServers?.map((server) => server.name))],
        ["Image", profile.sandbox?.image],
      ]),
    ),
    card(
      "Limits of a run",
      facts([
        ["Tokens", count(limits.maxTokensPerRun)],
        ["Model calls", count(limits.maxTurns)],
        ["Time", duration(limits.timeoutSeconds * 1000)],
      ]),
    ),
    systemPrompt && card("System prompt", h("p.instructions", { tabindex: 0 }, systemPrompt)),
  ];
}
