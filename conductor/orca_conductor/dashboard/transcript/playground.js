// A chat with one profile. Its session is in the URL, so a reload or a shared link carries on with it.

import { account } from "../account.js";
import { address, links, setQuery } from "../address.js";
import { getRun, list, path, send } from "../api.js";
import { h, paint } from "../dom.js";
import { counted } from "../format.js";
import { acting } from "../parts/actions.js";
import { empty } from "../parts/empty.js";
import { icon } from "../parts/icons.js";
import { report } from "../parts/notices.js";
import { follow } from "../stream.js";
import { RunRecord } from "./record.js";
import { Sheet } from "./sheet.js";

const REPLAYED_RUNS = 20;

export async function playground(profile, signal) {
  let sessionId = address().query.session;
  const history = sessionId ? await list(path`sessions/${sessionId}/runs`, { limit: REPLAYED_RUNS }) : { items: [] };
  const sheet = new Sheet(signal, true);
  const stage = h("div.stage", history.items.length ? sheet.element : welcome(profile));
  const [aside, buttons] = [h("div.actions"), h("div.actions")];
  const label = `Message ${profile.name}`;
  const box = h("textarea", { rows: 1, "aria-label": label, placeholder: label, onkeydown, oninput });
  const form = h("form.composer", { onsubmit: acting(submit) }, box, buttons);
  let current = null;
  // The same text, sent again after a lost answer, finds the run that it started.
  let attempt = null;

  function oninput() {
    attempt = null;
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  }

  function draw() {
    const stop = acting(() => send("DELETE", path`runs/${current.id}`));
    paint(
      buttons,
      current
        ? h("button", { type: "button", onclick: stop }, icon("stop"), "Stop")
        : h("button.primary", { type: "submit" }, icon("up"), "Send"),
    );
    const shortcuts = sessionId && [
      h("a", { href: links.session(sessionId) }, "Session"),
      account.mayAct && h("a.button", { href: links.profile(profile.name) }, "New chat"),
    ];
    paint(aside, shortcuts);
  }

  async function play(runs) {
    try {
      for (current of runs) {
        draw();
        await follow(current.id, signal, new RunRecord(current, sheet).receive);
      }
    } catch (error) {
      report(error);
    }
    current = null;
    draw();
  }

  async function submit() {
    const prompt = box.value;
    if (current || !prompt.trim()) return;
    attempt ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
    const body = { profile: profile.name, prompt, sessionId };
    const accepted = await send("POST", "runs", { body, headers: { "Idempotency-Key": attempt } });
    const run = await getRun(accepted.runId);
    if (signal.aborted) return;
    attempt = null;
    if (box.value.startsWith(prompt)) box.value = box.value.slice(prompt.length);
    sessionId = accepted.sessionId;
    setQuery({ session: sessionId });
    if (!sheet.element.isConnected) stage.replaceChildren(sheet.element);
    sheet.toEnd();
    play([run]);
  }

  const earlier = history.total - history.items.length;
  if (earlier) sheet.add({ kind: "note", text: `the session's page lists ${counted(earlier, "earlier run")}` });
  play(history.items.toReversed());
  return h(
    "section.card.reading",
    { "aria-label": "Playground" },
    h("header", h("h2", "Playground"), aside),
    stage,
    account.mayAct && form,
  );
}

function welcome(profile) {
  if (!account.mayAct) return empty("sessions", "This key only reads", "Chatting needs a key with the role member.");
  const advice =
    profile.model === "demo:scripted"
      ? ["This model is scripted. A line such as ", h("code", "$ uname -a"), " makes it call bash."]
      : "Each message is a real run, with the profile's tools and limits.";
  return empty("sessions", `Chat with ${profile.name}`, advice, h("p.muted", "Enter sends. Shift+Enter adds a line."));
}
