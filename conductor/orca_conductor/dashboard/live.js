// Keeping a part of the page current.

import { ApiError } from "./api.js";
import { paint } from "./dom.js";
import { problem } from "./parts/empty.js";
import { pause, visible } from "./waiting.js";

/**
 * Paints what `load` gives into `region`, now and then every few seconds while the tab is in view.
 * An outage leaves the last answer on the page. Returns a function that refreshes at once.
 */
export function live(region, signal, load, seconds = 2) {
  let latest = 0;

  async function refresh() {
    const turn = ++latest;
    let content;
    try {
      content = await load();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.passing && region.hasChildNodes()) return;
      content = problem(error);
    }
    if (turn === latest && !signal.aborted) paint(region, content);
  }

  (async () => {
    while (!signal.aborted) {
      await refresh();
      await pause(seconds * 1000, signal);
      await visible(signal);
    }
  })();
  return refresh;
}
