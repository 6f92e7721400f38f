// What surrounds every page: the navigation, the tenant, and whether the conductor answers.

import { account, change, signOut } from "./account.js";
import { address } from "./address.js";
import { list, listAll } from "./api.js";
import { h, paint } from "./dom.js";
import { compact, sentence } from "./format.js";
import { live } from "./live.js";
import { icon } from "./parts/icons.js";
import { brand } from "./parts/layout.js";
import { themeButton } from "./theme.js";

const SECTIONS = ["", "runtime", "runs", "sessions", "approvals", "profiles"];

export function shell(signal) {
  const main = h("main", { tabindex: -1 });
  const outage = h("div.outage", { role: "status" });
  const waiting = h("span");
  const tabs = SECTIONS.map((section) => {
    const name = section || "overview";
    return h("a", { href: `#/${section}` }, icon(name), h("span", sentence(name)), name === "approvals" && waiting);
  });
  const focus = () => main.focus({ preventScroll: true });

  // This one request doubles as the heartbeat for the whole page.
  live(waiting, signal, async () => {
    try {
      const { total } = await list("approvals", { limit: 1 });
      paint(outage);
      return total > 0 && h("span.counter", { title: "Waiting for a decision" }, compact(total));
    } catch (error) {
      paint(outage, `${sentence(error.message)}. What you see may be out of date. Trying again…`);
      return null;
    }
  });

  const sidebar = h(
    "header.sidebar",
    h("a.brand", { href: "#/" }, brand()),
    h("nav", { "aria-label": "Pages" }, tabs),
    h(
      "div.account",
      tenant(signal),
      h("span.role", account.isAdminKey ? "Admin key" : `${sentence(account.identity.role)} key`),
      themeButton(),
      h("button.icon-only", { onclick: signOut, title: "Sign out", "aria-label": "Sign out" }, icon("leave")),
    ),
  );
  return {
    element: h("div.shell", h("button.skip", { onclick: focus }, "Skip to the content"), sidebar, main),
    focus,
    show(section, view) {
      tabs.forEach((tab, index) => (tab.ariaCurrent = SECTIONS[index] === section ? "page" : null));
      main.replaceChildren(outage, view);
      scrollTo(0, 0);
    },
  };
}

function tenant(signal) {
  const current = account.identity.tenantId;
  if (!account.isAdminKey) return h("div.tenant", h("span", "Tenant"), h("strong", current));

  const option = (name) => h("option", { "data-key": name, selected: name === current }, name);
  const menu = h("select", { "aria-label": "Tenant", onchange: switchTenant }, option(current));
  const options = async () => {
    const { items } = await listAll("tenants");
    return [...new Set([current, "default", ...items.map(({ id }) => id)])].sort().map(option);
  };
  live(menu, signal, options, 15);
  return h("div.tenant", h("span", "Tenant"), menu);
}

async function switchTenant({ target }) {
  // An id or a filter from one tenant means nothing in another.
  history.replaceState(null, "", `#/${address().section}`);
  await change({ key: account.credentials.key, tenantId: target.value });
  document.querySelector(".tenant select")?.focus();
}
