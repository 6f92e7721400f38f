// A tool call that waits for a person. Its input is always shown whole.

import { account } from "../account.js";
import { path, send } from "../api.js";
import { h } from "../dom.js";
import { acting } from "./actions.js";
import { fields } from "./fields.js";
import { icon } from "./icons.js";

export function approvalCard(approval, aside, decided) {
  const decide = (approve) =>
    acting(async (button) => {
      const reason = button.parentElement.querySelector("input").value.trim() || undefined;
      const route = path`runs/${approval.runId}/approvals/${approval.id}`;
      decided(await send("POST", route, { body: { approve, reason } }));
    });
  const label = "Reason, which the agent is told (optional)";
  return h(
    "section.approval",
    { "data-key": approval.id, "aria-label": `Approval of ${approval.toolName}` },
    h("header", icon("approvals"), h("strong", h("code", approval.toolName), " is waiting for approval"), aside),
    fields(approval.input),
    account.mayAct
      ? h(
          "div.actions",
          h("input", { "aria-label": label, placeholder: label, maxlength: 2000 }),
          h("button", { onclick: decide(false) }, icon("cross"), "Deny"),
          h("button.primary", { onclick: decide(true) }, icon("check"), "Approve"),
        )
      : h("p.muted", "Deciding needs a key with the role member."),
  );
}
