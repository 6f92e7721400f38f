// Following a run's events across lost connections. EventSource cannot send a key, so this reads with fetch.

import { ApiError, path, request, unreachable } from "./api.js";
import { pause, visible } from "./waiting.js";

// Three missed pings.
const SILENCE_MS = 45_000;
const LONGEST_PAUSE_MS = 4000;

const isTerminal = (event) => event.type === "result" || event.type === "error";

/** Gives `receive` every event once, in order. Returns after the terminal one, or when `signal` aborts. */
export async function follow(runId, signal, receive) {
  let cursor = 0;
  for (let wait = 250; !signal.aborted; wait = Math.min(wait * 2, LONGEST_PAUSE_MS)) {
    await visible(signal);
    if (signal.aborted) return;
    try {
      for await (const events of connection(runId, cursor, signal)) {
        if (signal.aborted) return;
        events.forEach(receive);
        cursor = events.at(-1).seq;
        wait = 250;
        if (isTerminal(events.at(-1))) return;
      }
    } catch (error) {
      if (!(error instanceof ApiError && error.passing)) throw error;
    }
    await pause(wait, signal);
  }
}

async function* connection(runId, after, signal) {
  const line = new AbortController();
  const hangUp = () => line.abort();
  signal.addEventListener("abort", hangUp, { signal: line.signal });
  // A browser allows six connections to a host, and tabs in the background must not use them up.
  document.addEventListener("visibilitychange", hangUp, { signal: line.signal });
  let silence = setTimeout(hangUp, SILENCE_MS);
  try {
    const response = await request("GET", path`runs/${runId}/stream`, { query: { after }, signal: line.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let partial = "";
    for (;;) {
      const { value, done } = await reader.read().catch(() => Promise.reject(unreachable()));
      if (done) return;
      clearTimeout(silence);
      silence = setTimeout(hangUp, SILENCE_MS);
      const lines = value.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop();
      const events = lines.filter((text) => text.startsWith("data:")).map((text) => JSON.parse(text.slice(5)));
      if (events.length) yield events;
    }
  } finally {
    clearTimeout(silence);
    hangUp();
  }
}
