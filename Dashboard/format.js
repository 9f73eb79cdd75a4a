// Numbers and times as people read them, in the browser's own locale.

/** @param {number} value */
export const count = (value) => value.toLocaleString();

/**
 * @param {number} value
 * @param {string} noun
 */
export const counted = (value, noun) =>
  `${count(value)} ${value === 1 ? noun : noun.replace(/y$/, "ie") + "s"}`;

/** @param {number} value */
export const compact = (value) => value.toLocaleString(undefined, { notation: "compact" });

/** @param {number | null} share */
export function percent(share) {
  if (share === null) return "–";
  return share.toLocaleString(undefined, { style: "percent", maximumFractionDigits: 1 });
}

/** @param {number | null} value */
export function milliseconds(value) {
  if (value === null) return "–";
  if (value < 0.1) return "<0.1 ms";
  return `${value.toLocaleString(undefined, { maximumFractionDigits: value < 10 ? 1 : 0 })} ms`;
}

/**
 * A rough length of time: "3 hours".
 * @param {number} seconds
 */
export function length(seconds) {
  if (seconds < 90) return counted(Math.max(Math.round(seconds), 0), "second");
  if (seconds < 90 * 60) return counted(Math.round(seconds / 60), "minute");
  if (seconds < 36 * 3600) return counted(Math.round(seconds / 3600), "hour");
  return `${count(Math.round(seconds / 86400))} days`;
}

/**
 * "just now", or "3 hours ago".
 * @param {number} seconds
 */
export const elapsed = (seconds) => seconds < 90 ? "just now" : `${length(seconds)} ago`;

/** @param {string} time */
export const ago = (time) => elapsed((Date.now() - Date.parse(time)) / 1000);

/**
 * "a, b and c", or "a, b, c and 9 others".
 * @param {string[]} names
 */
export function listed(names) {
  const shown = names.length > 4 ? [...names.slice(0, 3), `${names.length - 3} others`] : names;
  return [shown.slice(0, -1).join(", "), ...shown.slice(-1)].filter((text) => text).join(" and ");
}

/**
 * "4:59", or "1:04:59".
 * @param {number} seconds
 */
export function countdown(seconds) {
  const whole = Math.max(Math.ceil(seconds), 0);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const pad = (/** @type {number} */ value) => String(value).padStart(2, "0");
  return `${hours ? `${hours}:${pad(minutes)}` : minutes}:${pad(whole % 60)}`;
}

/** @param {Date} time */
export const clock = (time) => time.toLocaleTimeString(undefined, { timeStyle: "short" });

/** @param {Date} time */
export const day = (time) => time.toLocaleDateString(undefined, { month: "short", day: "numeric" });

/** @param {string} time */
export const date = (time) => new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });

/**
 * The time of day, with the date unless it is today.
 * @param {string} text
 */
export function moment(text) {
  const time = new Date(text);
  if (time.toDateString() === new Date().toDateString()) return time.toLocaleTimeString();
  return `${day(time)} ${clock(time)}`;
}

/**
 * A name from the proxy, written so that it is not taken for a pasted address or a wildcard. The
 * button on a query for *.com must not allow all of com.
 * @param {string} name
 */
export const exact = (name) =>
  name.replace(/[*/:?#|]/g, (mark) => `\\${String(mark.charCodeAt(0)).padStart(3, "0")}`);

/**
 * The last part of a path or a URL.
 * @param {string} source
 */
export const fileName = (source) => source.split(/[?#]/)[0].match(/[^/@]+(?=\/*$)/)?.[0] ?? source;

/**
 * A client as people write it. The API gives a single address as a range.
 * @param {string} client
 */
export const plainClient = (client) => client.replace(/^([\d.]+)\/32$|^(.*:.*)\/128$/, "$1$2");

/** @param {string} word */
export const capitalised = (word) => word.charAt(0).toUpperCase() + word.slice(1);
