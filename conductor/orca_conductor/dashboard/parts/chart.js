// A bar chart of periods. Pointing at a bar, or moving to it with the arrow keys, reads out its values.

import { h, paint } from "../dom.js";

/** The least round number at or above `value` whose half is whole too. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  const tops = [10, 12, 16, 20, 30, 40, 60, 80, 100].map((step) => (step * power) / 10);
  return tops.find((top) => top >= value && top % 2 === 0);
}

/** `series` are `{name, colour, value(period)}`, stacked from the bottom. A value is null where none is defined. */
export function chart({ title, series, format, scale = ceiling }) {
  const readout = h("p.readout", { "aria-live": "polite" });
  const label = `${title}. The arrow keys move between periods.`;
  const plot = h("div.plot", { tabindex: 0, role: "group", "aria-label": label });
  const [levels, times] = [h("div.levels", { "aria-hidden": "true" }), h("div.times", { "aria-hidden": "true" })];
  let periods = [];
  let chosen = null;

  const total = (period) => series.reduce((sum, one) => sum + (one.value(period) ?? 0), 0);
  const swatch = (one) => h("i.swatch", { class: one.colour });

  function draw() {
    const top = scale(Math.max(...periods.map(total)));
    const piece = (period) => (one) =>
      one.value(period) > 0 && h("i", { class: one.colour, style: { height: `${(100 * one.value(period)) / top}%` } });
    const bar = (period, index) => h("div.bar", { class: index === chosen && "chosen" }, series.map(piece(period)));
    paint(plot, periods.map(bar));
    paint(
      levels,
      [top, top / 2, 0].map((level) => h("span", level ? format(level) : "0")),
    );
    paint(
      times,
      [0, periods.length >> 1, periods.length - 1].map((index) => h("span", periods[index].tick)),
    );
    const period = periods[chosen];
    const reading = (one) => (one.value(period) === null ? "no runs" : `${format(one.value(period))} ${one.name}`);
    paint(
      readout,
      period && h("span.muted", period.label),
      series.map((one) => h("span", swatch(one), period ? reading(one) : one.name)),
    );
  }

  function choose(index) {
    const next = index === null ? null : Math.min(Math.max(index, 0), periods.length - 1);
    if (next === chosen || !periods.length) return;
    chosen = next;
    draw();
  }

  plot.onpointermove = ({ clientX }) => {
    const box = plot.getBoundingClientRect();
    choose(Math.floor(((clientX - box.left) / box.width) * periods.length));
  };
  plot.onfocus = () => choose(chosen ?? Infinity);
  plot.onpointerleave = plot.onblur = () => choose(null);
  plot.onkeydown = (event) => {
    const from = chosen ?? periods.length;
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: Infinity }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    choose(to);
  };

  return {
    element: h(
      "section.card.chart",
      { "aria-label": title },
      h("header", h("h2", title), readout),
      h("div.axes", levels, plot, times),
    ),
    show(latest) {
      periods = latest;
      draw();
    },
  };
}
