// How each kind of entry looks.

import { links } from "../address.js";
import { h } from "../dom.js";
import { count, counted, duration, elapsed, revealed, sentence, tokens } from "../format.js";
import { approvalCard } from "../parts/approval.js";
import { asText, fields } from "../parts/fields.js";
import { icon } from "../parts/icons.js";
import { toneOf } from "../parts/layout.js";

const PREVIEW_CHARACTERS = 200;
const PROMPT_CHARACTERS = 3000;

const note = (picture, tone, ...content) => h("p.note", { class: tone }, icon(picture), h("span", content));

const VIEWS = {
  prompt(entry, change) {
    const hidden = entry.open ? 0 : entry.text.length - PROMPT_CHARACTERS;
    if (hidden <= 0) return h("div.prompt", entry.text);
    const more = h("button", { onclick: () => change({ open: true }) }, `Show ${count(hidden)} more characters`);
    return h("div.prompt", `${entry.text.slice(0, PROMPT_CHARACTERS)}…\n`, more);
  },

  text: (entry) => h("div.text", { dir: "auto" }, entry.text),

  tool({ call, result, abandoned, open = false }, change) {
    const failed = abandoned || result?.isError || Boolean(result?.output.exitCode);
    const state = failed ? "failed" : result ? "done" : "running";
    const mark = { failed: icon("cross"), done: icon("check"), running: h("i.spinner") }[state];
    const preview = Object.values(call.input).map((value) => asText(value).slice(0, PREVIEW_CHARACTERS));
    return h(
      "details.tool",
      { open, class: state, ontoggle: ({ target }) => target.open !== open && change({ open: target.open }) },
      h(
        "summary",
        icon("chevron"),
        h("strong", call.toolName),
        h("code", revealed(preview.join(" · ").slice(0, PREVIEW_CHARACTERS))),
        h("span.muted", result && duration(elapsed(call.ts, result.ts)), abandoned && "no result"),
        h("span.state", { role: "img", "aria-label": state }, mark),
      ),
      open && [h("h3", "Input"), fields(call.input), result && [h("h3", "Output"), fields(result.output)]],
    );
  },

  approval(entry, change) {
    const { approval, status, text, delegated } = entry;
    if (status) return note("approvals", toneOf(status), text);
    const origin = delegated && h("a", { href: links.run(approval.runId) }, "In a delegated run");
    return approvalCard(approval, origin, (answer) => {
      // The answer only stands in for the run's own event, which says more and may have come first.
      if (entry.status) return;
      change({ status: answer.status, text: `${answer.toolName} was ${answer.status} by ${answer.decidedBy}` });
    });
  },

  note({ text, child }) {
    if (child) return note("branch", null, "Delegated to ", h("a", { href: links.run(child.runId) }, child.profile));
    return note("info", null, sentence(text));
  },

  end({ error, at, usage, runId }) {
    const summary = h("a.plain", { href: links.run(runId) }, `${duration(at)} · ${counted(tokens(usage), "token")}`);
    return error === null
      ? note("check", "good", "Finished · ", summary)
      : h("div.failure", note("warning", "bad", sentence(error)), summary);
  },
};

/** `change` takes new values for the entry's fields, and draws it again. */
export function entryView(entry, change) {
  const timed = entry.at !== undefined && !entry.continued;
  return h(
    "div.entry",
    { class: entry.continued ? "continued" : `is-${entry.kind}` },
    h("span.offset", timed && `+${duration(entry.at)}`),
    VIEWS[entry.kind](entry, change),
  );
}

/** In pixels, for an entry that has not been drawn yet. */
export function guessHeight(entry) {
  if (entry.kind !== "text") return 44;
  return entry.text.split("\n").reduce((lines, line) => lines + Math.ceil((line.length + 1) / 100), 0) * 22;
}
