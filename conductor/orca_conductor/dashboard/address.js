// The part of the URL after `#`. It holds the page and its filters, so that every view has a link.

import { path, withQuery } from "./api.js";

export const links = {
  run: (id) => path`#/runs/${id}`,
  runs: (query) => withQuery("#/runs", query),
  session: (id) => path`#/sessions/${id}`,
  sessions: (query) => withQuery("#/sessions", query),
  profile: (name, query) => withQuery(path`#/profiles/${name}`, query),
};

export function address() {
  const [, route, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  // Ids and names need no escaping, so a segment is taken as it is.
  const [section, id] = route.split("/");
  return { section, id, query: Object.fromEntries(new URLSearchParams(search)) };
}

/** Changes the filters in the URL without leaving the page. */
export function setQuery(changes) {
  const base = location.hash.split("?")[0] || "#/";
  history.replaceState(null, "", withQuery(base, { ...address().query, ...changes }));
}
