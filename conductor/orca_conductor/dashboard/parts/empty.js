// What stands in for content that is not there.

import { h } from "../dom.js";
import { sentence } from "../format.js";
import { icon } from "./icons.js";

export const empty = (picture, title, advice, ...more) =>
  h("div.empty", icon(picture), h("h2", title), h("p.muted", advice), more);

export const command = (text) => h("pre.command", text);

export const noMatches = (picture) => empty(picture, "Nothing matches", "Change or clear the filters above.");

export function problem(error) {
  const cause = sentence(error.message);
  if (error.status === 404) return empty("warning", "Not found", `${cause}. It may be gone, or in another tenant.`);
  return empty("warning", "This could not be loaded", `${cause}.${error.passing ? " Trying again…" : ""}`);
}
