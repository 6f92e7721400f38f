// Numbers, times and sizes as people read them.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const count = (number) => whole.format(number);
export const compact = (number) => short.format(number);
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const money = (amount) => (amount > 0 && amount < 0.01 ? "<$0.01" : dollars.format(amount));
export const percent = (share) => `${Number((share * 100).toFixed(1))}%`;
export const mebibytes = (bytes) => `${count(Math.round(bytes / 2 ** 20))} MiB`;
export const dateAndTime = (timestamp) => moment.format(new Date(timestamp));
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const tokens = (usage) => Object.values(usage ?? {}).reduce((sum, number) => sum + number, 0);

/** Without an end, until now. */
export const elapsed = (start, end) => Math.max(0, (end ? Date.parse(end) : Date.now()) - Date.parse(start));

export function duration(milliseconds) {
  if (milliseconds < 999.5) return `${Math.round(milliseconds)} ms`;
  if (milliseconds < 59_950) return `${Number((milliseconds / 1000).toFixed(1))} s`;
  const seconds = Math.round(milliseconds / 1000);
  const pair = (size, unit, part, partUnit) => {
    const rest = Math.floor((seconds % size) / part);
    return `${Math.floor(seconds / size)} ${unit}${rest ? ` ${rest} ${partUnit}` : ""}`;
  };
  if (seconds < 3600) return pair(60, "min", 1, "s");
  return seconds < 86400 ? pair(3600, "h", 60, "min") : pair(86400, "d", 3600, "h");
}

export function ago(timestamp) {
  const seconds = elapsed(timestamp) / 1000;
  const unit = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
    [1, "s"],
  ].find(([size]) => seconds >= size);
  return seconds < 5 ? "just now" : `${Math.floor(seconds / unit[0])} ${unit[1]} ago`;
}

/** Spells out the characters that could hide or reorder what a person is about to approve. */
export const revealed = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (mark) => `\\u{${mark.codePointAt(0).toString(16)}}`);
