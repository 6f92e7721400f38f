// Light or dark: the system's choice, until the user makes another.

import { h } from "./dom.js";
import { icon } from "./parts/icons.js";

const ITEM = "orca.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const system = () => (systemIsDark.matches ? "dark" : "light");

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(ITEM) ?? "";
}

function toggle() {
  const next = (document.documentElement.dataset.theme || system()) === "dark" ? "light" : "dark";
  if (next === system()) localStorage.removeItem(ITEM);
  else localStorage.setItem(ITEM, next);
  applyTheme();
}

export function themeButton() {
  const label = "Switch between light and dark";
  return h("button.icon-only", { type: "button", onclick: toggle, title: label, "aria-label": label }, icon("theme"));
}
