// Buttons that call the API.

import { h } from "../dom.js";
import { report } from "./notices.js";

const busy = new WeakSet();

/** A handler that ignores a second press while the first is under way, and tells the user of a refusal. */
export const acting = (work) => async (event) => {
  const control = event.currentTarget;
  event.preventDefault();
  // By the second click of a double click, another request's Approve may be under the pointer.
  if (busy.has(control) || event.detail > 1) return;
  busy.add(control);
  try {
    await work(control);
  } catch (error) {
    report(error);
  } finally {
    busy.delete(control);
  }
};

export function confirmed(question, consequence, verb) {
  const answer = (label, value, kind) => h("button", { class: kind, onclick: () => dialog.close(value) }, label);
  const dialog = h(
    "dialog",
    { "aria-label": question },
    h("h2", question),
    h("p.muted", consequence),
    h("div.actions", answer("Go back", ""), answer(verb, "yes", "danger")),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
