// The public API. Paths are relative, so the dashboard also works under a proxy's prefix.

import { account, change } from "./account.js";

const PATIENCE_MS = 60_000;
const PAGE_SIZE = 200;
const MOST_LISTED = 2000;

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether the same request may succeed later. */
  get passing() {
    return this.status === 0 || this.status === 408 || this.status === 429 || this.status >= 500;
  }
}

/** A template tag that keeps each value inside its own segment: path`runs/${id}`. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export function withQuery(base, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return given.size ? `${base}?${given}` : base;
}

export const unreachable = () => new ApiError(0, "the conductor does not answer");

export async function request(method, route, options = {}) {
  const { query, body, credentials = account.credentials, signal = AbortSignal.timeout(PATIENCE_MS) } = options;
  const headers = { Authorization: `Bearer ${credentials?.key}`, ...options.headers };
  if (credentials?.tenantId) headers["X-Tenant-ID"] = credentials.tenantId;
  const init = { method, headers, signal, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(withQuery(`api/${route}`, query), init).catch(() => Promise.reject(unreachable()));
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const error = new ApiError(response.status, problem.error ?? `the conductor answered with ${response.status}`);
  if (error.status === 401 && credentials && credentials === account.credentials) change(null, error.message);
  throw error;
}

const json = (response) => response.json().catch(() => Promise.reject(unreachable()));

export async function send(method, route, options) {
  const response = await request(method, route, options);
  return response.status === 204 ? null : json(response);
}

export const get = (route, query) => send("GET", route, { query });

export const getRun = (id) => get(path`runs/${id}`, { events: "false" });

export async function list(route, query) {
  const response = await request("GET", route, { query });
  return { items: await json(response), total: Number(response.headers.get("X-Total-Count")) };
}

/** Page after page, for the lists that fill a menu or a tree. */
export async function listAll(route, query) {
  const items = [];
  for (;;) {
    const page = await list(route, { ...query, limit: PAGE_SIZE, offset: items.length });
    items.push(...page.items);
    if (page.items.length < PAGE_SIZE || items.length >= MOST_LISTED) return { items, total: page.total };
  }
}
