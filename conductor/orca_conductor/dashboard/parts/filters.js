// Controls whose values live in the URL.

import { address, setQuery } from "../address.js";
import { listAll } from "../api.js";
import { h } from "../dom.js";

const TYPING_MS = 200;

function choose(name, value, changed) {
  setQuery({ [name]: value, page: null });
  changed();
}

/** `choices` are pairs of a value and its label. */
export function menu(name, label, choices, changed) {
  const current = address().query[name] ?? "";
  const all = choices.some(([value]) => value === current) ? choices : [...choices, [current, current]];
  return h(
    "select",
    { "aria-label": label, onchange: ({ target }) => choose(name, target.value, changed) },
    all.map(([value, text]) => h("option", { value, selected: value === current }, text)),
  );
}

export async function profileMenu(changed) {
  const { items } = await listAll("profiles");
  return menu("profile", "Profile", [["", "All profiles"], ...items.map(({ name }) => [name, name])], changed);
}

export function searchBox(name, label, changed) {
  let typing;
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => target.isConnected && choose(name, target.value.trim(), changed), TYPING_MS);
  };
  const value = address().query[name];
  return h("input", { type: "search", "aria-label": label, placeholder: label, maxlength: 200, value, oninput });
}
