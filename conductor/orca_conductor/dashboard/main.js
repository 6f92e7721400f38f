// Decides what the window shows: the sign-in form, or the page that the URL names.

import { account, askOtherTabs, onChange, remember } from "./account.js";
import { address } from "./address.js";
import { ApiError, get, send } from "./api.js";
import { h } from "./dom.js";
import { approvalsPage } from "./pages/approvals.js";
import { overviewPage } from "./pages/overview.js";
import { profilePage } from "./pages/profile.js";
import { profilesPage } from "./pages/profiles.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { runtimePage } from "./pages/runtime.js";
import { sessionPage } from "./pages/session.js";
import { sessionsPage } from "./pages/sessions.js";
import { signInPage } from "./pages/sign-in.js";
import { problem } from "./parts/empty.js";
import { heading } from "./parts/layout.js";
import { notify } from "./parts/notices.js";
import { shell } from "./shell.js";
import { applyTheme } from "./theme.js";
import { pause } from "./waiting.js";

// A section's list, and the page of one of its items.
const PAGES = new Map([
  ["", [overviewPage]],
  ["runtime", [runtimePage]],
  ["runs", [runsPage, runPage]],
  ["sessions", [sessionsPage, sessionPage]],
  ["approvals", [approvalsPage]],
  ["profiles", [profilesPage, profilePage]],
]);
const RETRY_MS = 2000;

const app = document.getElementById("app");
let frame = null;
let visit = new AbortController();
let page = new AbortController();

async function start(reason) {
  visit.abort();
  page.abort();
  frame = null;
  const { signal } = (visit = new AbortController());
  if (address().section === "sign-in") reason = await redeem(address().id);
  if (signal.aborted) return;
  if (!account.credentials) {
    app.replaceChildren(signInPage(reason));
    app.querySelector("input").focus();
    return;
  }
  await patiently(app, signal, async () => {
    const identity = await get("whoami");
    if (signal.aborted) return;
    account.identity = identity;
    frame = shell(signal);
    app.replaceChildren(frame.element);
    if (reason) notify(reason);
    show();
  });
}

/** Gives the reason if the link did not work. */
async function redeem(code = "") {
  history.replaceState(null, "", "#/");
  try {
    remember(await send("POST", "sign-ins", { credentials: { key: code } }));
  } catch (error) {
    return error.message;
  }
}

function show() {
  page.abort();
  const { signal } = (page = new AbortController());
  const { section, id } = address();
  const view = h("div.page");
  frame.show(section, view);
  const open = PAGES.get(section)?.[id ? 1 : 0] ?? missingPage;
  patiently(view, signal, async () => {
    await open(view, signal, id);
    if (!signal.aborted) document.title = `${view.querySelector("h1").textContent.slice(0, 80)} · Orca Fleet`;
  });
}

/** Shows in `view` why `work` failed, and tries again if the cause may pass. */
async function patiently(view, signal, work) {
  while (!signal.aborted) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (signal.aborted) return;
      // A key whose tenant is held cannot even ask who it is, so the form is the only way on.
      view.replaceChildren(view === app && !error.passing ? signInPage(error.message) : problem(error));
      if (!error.passing) return;
      await pause(RETRY_MS, signal);
    }
  }
}

function missingPage(view) {
  view.replaceChildren(heading("No such page"), h("p", h("a", { href: "#/" }, "Go to the overview")));
}

addEventListener("hashchange", () => {
  if (address().section === "sign-in") return start();
  if (!frame) return;
  show();
  frame.focus();
});
onChange(start);
applyTheme();
if (!account.credentials && address().section !== "sign-in") askOtherTabs();
start();
