// Tables of runs and of sessions, which several pages show.

import { links } from "../address.js";
import { h } from "../dom.js";
import { compact, count, duration, elapsed, tokens } from "../format.js";
import { command, empty } from "./empty.js";
import { icon } from "./icons.js";
import { badge, muted, when } from "./layout.js";
import { table } from "./table.js";

export const profileLink = (name) => h("a.plain", { href: links.profile(name) }, name);

export const runDuration = (run) => duration(elapsed(run.startedAt, run.finishedAt));

export const runTitle = (run) => run.subTask.title.trim() || run.id;

const RUN_COLUMNS = [
  [
    "Run",
    (run) => h("a.lead", { href: links.run(run.id), title: run.id }, run.rootId && icon("branch"), runTitle(run)),
    "main",
  ],
  ["Status", (run) => badge(run.status)],
  ["Profile", (run) => profileLink(run.subTask.profile), "extra"],
  ["Duration", runDuration, "number extra"],
  ["Tokens", (run) => compact(tokens(run.usage)), "number extra"],
  ["Started", (run) => when(run.startedAt), "number"],
];

/** Where the session is: on a runner, in the store, or nowhere any more. */
export function home(session) {
  if (session.runner) return h("code", session.runner);
  return muted(session.status === "shutdown" ? "ended" : "hibernating");
}

const sessionLink = ({ id, lastPrompt }) =>
  h("a.lead.two-lines", { href: links.session(id) }, h("span", lastPrompt ?? "No prompt yet"), h("code.muted", id));

const SESSION_COLUMNS = [
  ["Session", sessionLink, "main"],
  ["Status", (session) => badge(session.status)],
  ["Profile", (session) => profileLink(session.profile), "extra"],
  ["Runtime", (session) => session.runtime, "extra"],
  ["Runner", home],
  ["Runs", (session) => count(session.runCount), "number extra"],
  ["Last used", (session) => when(session.lastUsedAt), "number extra"],
];

export const runsTable = (runs) => table(RUN_COLUMNS, runs);

export const sessionsTable = (sessions) => table(SESSION_COLUMNS, sessions);

export const noRuns = () =>
  empty(
    "runs",
    "No runs yet",
    ["Start one in a ", h("a", { href: "#/profiles" }, "profile's playground"), ", or from a terminal:"],
    command('orcactl run PROFILE "What time is it?"'),
  );

export const noSessions = () =>
  empty("sessions", "No sessions yet", "A session keeps an agent's conversation and files. The first run opens one.");
