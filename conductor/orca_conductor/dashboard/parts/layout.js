// The pieces that pages are made of.

import { h } from "../dom.js";
import { ago, dateAndTime, sentence } from "../format.js";

const TONES = {
  good: ["ok", "live", "approved"],
  busy: ["running"],
  warn: ["draining", "degraded", "interrupted", "waiting"],
  bad: ["error", "errored", "unreachable", "denied"],
};

export const toneOf = (status) => Object.keys(TONES).find((tone) => TONES[tone].includes(status)) ?? "quiet";

export const badge = (status) => h("span.badge", { class: toneOf(status) }, status);

export const brand = () => [h("img", { src: "ui/logo.svg", alt: "", width: 28, height: 28 }), h("span", "Orca Fleet")];

export const chips = (names) =>
  h(
    "span.chips",
    names.map((name) => h("span.chip", name)),
  );

export const when = (timestamp) => h("time", { datetime: timestamp, title: dateAndTime(timestamp) }, ago(timestamp));

export const muted = (text) => h("span.muted", text);

export function heading(title, { about, parent, status, actions } = {}) {
  return h(
    "div.heading",
    h(
      "div.titles",
      parent && h("a.parent", { href: `#/${parent}` }, sentence(parent)),
      h("div.title", h("h1", title), status && badge(status)),
      about && h("p.muted", about),
    ),
    actions && h("div.actions", actions),
  );
}

export const card = (title, content, aside) =>
  h("section.card", { "aria-label": title, "data-key": title }, h("header", h("h2", title), aside), content);

/** Pairs of a name and a value. A pair with no value is left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    known.map(([name, value]) => h("div", { "data-key": name }, h("dt", name), h("dd", value))),
  );
}

/** Headline figures, each a name, a value and a note. */
export function tiles(figures) {
  const tile = ([name, value, note]) => h("div.tile", h("dt", name), h("dd.figure", value), h("dd.muted", note));
  return h("dl.tiles", figures.map(tile));
}
