// Waits that end early when their page is left.

function until(signal, arrange) {
  return new Promise((resolve) => {
    const over = new AbortController();
    const done = () => {
      over.abort();
      resolve();
    };
    if (signal.aborted) return done();
    signal.addEventListener("abort", done, { signal: over.signal });
    arrange(done, over.signal);
  });
}

export const pause = (milliseconds, signal) => until(signal, (done) => setTimeout(done, milliseconds));

export const visible = (signal) =>
  until(signal, (done, over) =>
    document.hidden ? document.addEventListener("visibilitychange", done, { signal: over }) : done(),
  );
