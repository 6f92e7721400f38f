// Short messages that go away by themselves.

import { ApiError } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";

const SHOWN_MS = 8000;

export function notify(message) {
  const notice = h("p.notice", sentence(message));
  document.getElementById("notices").replaceChildren(notice);
  setTimeout(() => notice.remove(), SHOWN_MS);
}

/** Tells the user of the API's refusal. Any other error is a fault of ours, and goes on to the console. */
export function report(error) {
  if (!(error instanceof ApiError)) throw error;
  notify(error.message);
}
