import { change } from "../account.js";
import { send } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { brand } from "../parts/layout.js";

export function signInPage(reason) {
  document.title = "Sign in · Orca Fleet";
  const input = h("input", { type: "password", required: true, autocomplete: "current-password", placeholder: "ao_…" });
  const refusal = h("p.refusal", { role: "alert" }, reason && `${sentence(reason)}.`);

  async function onsubmit(event) {
    event.preventDefault();
    const credentials = { key: input.value.trim() };
    try {
      if (!/^[ -~]+$/.test(credentials.key)) throw new Error("a key has only ASCII characters: copy it again");
      await send("GET", "whoami", { credentials });
      change(credentials);
    } catch (error) {
      refusal.textContent = `${sentence(error.message)}.`;
    }
  }

  return h(
    "main.sign-in",
    h(
      "form.card",
      { onsubmit },
      h("div.brand", brand()),
      h("h1", "Sign in"),
      h("label", "API key", input),
      refusal,
      h("button.primary", "Sign in"),
      h(
        "p.muted",
        ["On a laptop, ", h("code", "orcactl up"), " prints a link that signs you in. "],
        ["In a cluster, the admin key is in the Secret ", h("code", "<release>-admin"), "."],
      ),
    ),
  );
}
