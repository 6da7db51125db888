import { isWeb } from "./dom.js";

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const compact = (number) => COMPACT.format(number);
export const percent = (share) => `${Math.round(share * 100)}%`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1).trimEnd()}…` : text);
export const count = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

export function money(dollars) {
  if (dollars == null) return "–";
  return `$${dollars.toFixed(dollars > 0 && dollars < 0.1 ? 3 : 2).replace(/(?<=\.\d\d)0$/, "")}`;
}

export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  if (whole < 60) return `${whole}s`;
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes}m ${whole % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** `when` is seconds since 1970, or an ISO date. */
export function moment(when, withTime = true) {
  const date = new Date(typeof when === "number" ? when * 1000 : when);
  if (!when || Number.isNaN(date.getTime())) return "";
  return date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: withTime ? "short" : undefined });
}

export function domainOf(address) {
  if (!isWeb(address)) return "Your files";
  try {
    return new URL(address).hostname.replace(/^www\./, "");
  } catch {
    return address;
  }
}

/** An address without its scheme, or a file without its folders. */
export function shortAddress(address) {
  return isWeb(address) ? address.replace(/^https?:\/\/(www\.)?/i, "") : address.split(/[\\/]/).pop();
}
