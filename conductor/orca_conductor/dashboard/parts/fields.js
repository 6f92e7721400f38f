// A tool's input or output, field by field, so that a command or a file reads as it was written.

import { h } from "../dom.js";
import { revealed } from "../format.js";

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

export function fields(object) {
  const pairs = Object.entries(object);
  if (!pairs.length) return h("p.fields.muted", "Empty");
  return h(
    "dl.fields",
    pairs.map(([name, value]) => [h("dt", revealed(name)), h("dd", revealed(asText(value)))]),
  );
}
