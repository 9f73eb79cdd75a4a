// Queries and blocks over time, as stacked bars that the pointer or the arrow keys can read.
import { element, emptyState, part, show } from "./dom.js";
import { clock, compact, count, counted, day } from "./format.js";

/** @typedef {{start: Date, end: Date, queries: number, blocked: number}} Bar */

const chart = part("chart");
/** @type {Bar[]} */
let bars = [];
let chosen = -1;

/**
 * @param {import("./api.js").Activity} activity
 * @param {string} period Such as "7 days".
 * @param {[string, string]} whenEmpty
 */
export function drawChart(activity, period, whenEmpty) {
  const isNarrow = chart.clientWidth < 600;
  bars = merge(activity, Math.ceil(activity.slots.length / (isNarrow ? 32 : 96)));
  const top = roundUp(Math.max(...bars.map((bar) => bar.queries)));
  chart.setAttribute("aria-label", `${counted(activity.queries, "query")} in ${period}, ` +
    `${count(activity.blocked)} blocked. The arrow keys read each period.`);
  show("chart", [bars, whenEmpty], () => [
    ...activity.queries ? [0, 0.5, 1].map((share) => gridLine(share, compact(top * share)))
      : [gridLine(0, "")],
    ...ticks(isNarrow ? 3 : 8),
    element("div", "bars", ...bars.map((bar) => column(bar, top))),
    ...activity.queries ? [] : [emptyState(...whenEmpty)],
  ]);
  choose(chosen);
}

/**
 * @param {import("./api.js").Activity} activity
 * @param {number} width Slots in each bar.
 */
function merge({ slots, slot_seconds: seconds }, width) {
  return slots.filter((_, index) => index % width === 0).map((first, index) => {
    const group = slots.slice(index * width, (index + 1) * width);
    const start = new Date(first.time);
    return {
      start,
      end: new Date(start.getTime() + width * seconds * 1000),
      queries: group.reduce((sum, slot) => sum + slot.queries, 0),
      blocked: group.reduce((sum, slot) => sum + slot.blocked, 0),
    };
  });
}

/**
 * The next number whose half is round too.
 * @param {number} value
 */
function roundUp(value) {
  if (value <= 10) return 10;
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 1.2, 1.6, 2, 3, 4, 6, 8].find((step) => step * unit >= value) || 10);
}

/**
 * @param {number} share
 * @param {string} label
 */
function gridLine(share, label) {
  const line = element("div", "rule", element("span", "", label));
  line.style.bottom = `${share * 100}%`;
  return line;
}

/** How many days the bars cover. */
const span = () => (bars[bars.length - 1].end.getTime() - bars[0].start.getTime()) / 86400e3;

/**
 * Labels at round hours, or at midnights once the bars cover several days.
 * @param {number} most
 */
function ticks(most) {
  const start = bars[0].start.getTime();
  const end = bars[bars.length - 1].end.getTime();
  const isDaily = span() > 2;
  const hours = isDaily ? 24 * Math.ceil(Math.floor(span()) / most) : 24 / most;
  const labels = [];
  for (let hour = 0; hour <= (span() + 1) * 24; hour += hours) {
    const time = new Date(new Date(start).setHours(hour, 0, 0, 0));
    const share = (time.getTime() - start) / (end - start);
    if (share < 0.02 || share > 0.96) continue;
    const label = element("span", "tick", isDaily ? day(time) : clock(time));
    label.style.left = `${share * 100}%`;
    labels.push(label);
  }
  return labels;
}

/**
 * @param {Bar} bar
 * @param {number} top
 */
function column({ queries, blocked }, top) {
  const pieces = Object.entries({ answered: queries - blocked, blocked });
  return element("div", "bar", ...pieces.filter(([, value]) => value).map(([kind, value]) => {
    const piece = element("div", kind);
    piece.style.height = `${value / top * 100}%`;
    return piece;
  }));
}

/** @param {Bar} bar */
function interval({ start, end }) {
  if (span() <= 2) return `${clock(start)} – ${clock(end)}`;
  const lastDay = day(end) === day(start) ? "" : `${day(end)} `;
  return `${day(start)} ${clock(start)} – ${lastDay}${clock(end)}`;
}

/** @param {number} index -1 for none. */
function choose(index) {
  chosen = Math.min(index, bars.length - 1);
  chart.querySelectorAll(".bar").forEach((bar, place) => {
    bar.classList.toggle("chosen", place === chosen);
  });
  const bar = bars[chosen];
  const reading = bar
    ? `${interval(bar)} · ${counted(bar.queries, "query")}, ${count(bar.blocked)} blocked` : "";
  show("chart-reading", reading, () => [new Text(reading)]);
}

for (const kind of /** @type {const} */ (["pointerdown", "pointermove"])) {
  chart.addEventListener(kind, ({ clientX }) => {
    const { left, width } = chart.getBoundingClientRect();
    choose(Math.max(Math.floor((clientX - left) / width * bars.length), 0));
  });
}
chart.addEventListener("mouseleave", () => choose(-1));
chart.addEventListener("blur", () => choose(-1));
chart.addEventListener("keydown", ({ key }) => {
  if (key !== "ArrowLeft" && key !== "ArrowRight") return;
  choose(chosen < 0 ? bars.length - 1 : Math.max(chosen + (key === "ArrowLeft" ? -1 : 1), 0));
});
