// A group's schedule: its text, its picture on a week, and the field that edits it.
import { button, element } from "./dom.js";
import { chip, fieldset } from "./fields.js";
import { capitalised } from "./format.js";
import { hostClock } from "./host-clock.js";

/**
 * The same hours on some days. A period that ends before it starts runs past midnight.
 * @typedef {object} Period
 * @property {number[]} days Those on which it starts. Monday is 0.
 * @property {string} from Such as "21:00".
 * @property {string} to
 */

const dayNames = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const everyDay = [0, 1, 2, 3, 4, 5, 6];
const minutesPerDay = 24 * 60;
const namedDays = new Map([
  ["daily", everyDay], ["weekdays", [0, 1, 2, 3, 4]], ["weekend", [5, 6]], ["weekends", [5, 6]],
]);

export const bedtime = "sun-thu 20:30-07:00; fri,sat 22:00-08:00";
const presets = [["Always", ""], ["Bedtime", bedtime], ["School", "mon-fri 08:00-15:00"]];

/** @param {number} day */
const shortName = (day) => dayNames[day].slice(0, 3);

/**
 * Reads a schedule that the proxy has accepted, so it looks for no mistakes.
 * @param {string} text
 * @returns {Period[]}
 */
function parse(text) {
  return text.split(/[;\n]/).filter((entry) => entry.trim()).flatMap((entry) => {
    const words = entry.toLowerCase().replace(/\s*[-–—]\s*/g, "-").match(/[^,\s]+/g) ?? [];
    const named = words.filter((word) => !word.includes(":")).flatMap(parseDays);
    const days = everyDay.filter((day) => named.length === 0 || named.includes(day));
    const times = words.filter((word) => word.includes(":"));
    return (times.length > 0 ? times : ["00:00-00:00"]).map((range) => {
      const [from, to] = range.replace("24:00", "00:00").split("-");
      return { days, from: from.padStart(5, "0"), to: to.padStart(5, "0") };
    });
  });
}

/** @param {string} word Such as "weekdays", "tue" or "sun-thu". */
function parseDays(word) {
  const ends = word.split("-")
    .map((start) => dayNames.findIndex((name) => name.startsWith(start)));
  const [first, last] = [ends[0], ends[ends.length - 1]];
  return namedDays.get(word) ??
    everyDay.filter((day) => (day - first + 7) % 7 <= (last - first + 7) % 7);
}

/** @param {Period} period */
function periodText({ days, from, to }) {
  const has = (/** @type {number} */ day) => days.includes(day % 7);
  const runs = days.filter((day) => !has(day + 6)).map((first) => {
    const length = everyDay.findIndex((offset) => !has(first + offset));
    const ends = [shortName(first), shortName((first + length - 1) % 7)];
    return length === 1 ? ends[0] : ends.join(length === 2 ? "," : "-");
  });
  return `${runs.join(",") || "daily"} ${from}-${to}`;
}

/** @param {string} time */
const minuteOfDay = (time) => Number(time.slice(0, 2)) * 60 + Number(time.slice(3, 5));

/**
 * The minutes of one day that a period covers, with the end of the night before.
 * @param {Period} period
 * @param {number} day
 */
function spans({ days, from, to }, day) {
  const start = minuteOfDay(from);
  const end = minuteOfDay(to);
  const isOvernight = end <= start;
  return [
    ...days.includes(day) ? [[start, isOvernight ? minutesPerDay : end]] : [],
    ...isOvernight && end > 0 && days.includes((day + 6) % 7) ? [[0, end]] : [],
  ];
}

/** @param {string} schedule Empty for always. */
export function drawWeek(schedule) {
  const periods = parse(schedule || "daily");
  const rows = everyDay.flatMap((day) => {
    const bars = periods.flatMap((period) => spans(period, day)).map(([start, end]) => {
      const bar = element("span", "");
      bar.style.left = `${start / minutesPerDay * 100}%`;
      bar.style.width = `${(end - start) / minutesPerDay * 100}%`;
      return bar;
    });
    return [element("span", "", capitalised(shortName(day))), element("div", "track", ...bars)];
  });
  const hours = ["0", "6", "12", "18", "24"].map((hour) => element("span", "", hour));
  const week = element("div", "week", ...rows, element("div", "hours", ...hours));
  week.setAttribute("role", "img");
  week.setAttribute("aria-label", `In force ${schedule || "always"}`);
  return week;
}

/**
 * The controls of one period.
 * @param {Period} period
 * @param {() => void} remove
 */
function periodEditor(period, remove) {
  const days = everyDay.map((day) => {
    const toggle = chip(capitalised(dayNames[day].slice(0, 2)), period.days.includes(day));
    toggle.input.setAttribute("aria-label", capitalised(dayNames[day]));
    return toggle;
  });
  const [from, to] = [period.from, period.to].map((value) =>
    Object.assign(element("input", ""), { type: "time", required: true, value }));
  const node = element("div", "period",
    element("div", "days", ...days.map((day) => day.node)),
    element("div", "times", element("label", "", "From", from), element("label", "", "Until", to),
      button("✕", "", async () => remove(), "Remove this period")));
  node.addEventListener("input", () => {
    period.days = everyDay.filter((day) => days[day].input.checked);
    period.from = from.value || period.from;
    period.to = to.value || period.to;
    // Written without days, it would mean every day.
    days[0].input.setCustomValidity(period.days.length > 0 ? "" : "Pick at least one day.");
  });
  return node;
}

/**
 * @param {import("./fields.js").Caption} caption
 * @param {string | undefined} schedule
 * @returns {import("./form.js").Field}
 */
export function scheduleField(caption, schedule) {
  let periods = parse(schedule ?? "");
  const text = () => periods.filter(({ days }) => days.length > 0).map(periodText).join("; ");
  const picture = element("div", "");
  const clock = hostClock();
  const editors = element("div", "periods");
  const shortcuts = presets.map(([title, preset]) =>
    button(title, "small", async () => replace(parse(preset))));
  const add = button("Add a period", "link", async () =>
    replace([...periods, { days: everyDay, from: "21:00", to: "07:00" }]));

  function draw() {
    picture.replaceChildren(...text() ? [drawWeek(text())] : []);
    clock.hidden = !text();
    shortcuts.forEach((shortcut, index) =>
      shortcut.setAttribute("aria-pressed", `${presets[index][1] === text()}`));
  }

  /** @param {Period[]} wanted */
  function replace(wanted) {
    periods = wanted;
    editors.replaceChildren(...periods.map((period) => periodEditor(period, () => {
      replace(periods.filter((other) => other !== period));
      add.focus();
    })));
    draw();
  }

  editors.addEventListener("input", draw);
  replace(periods);
  return {
    key: caption.key,
    node: fieldset(caption, element("div", "actions", ...shortcuts), picture, editors, add,
      clock),
    read: () => text() || undefined,
  };
}
