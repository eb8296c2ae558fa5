/** A request's headers, which are an object or `Name: value` lines. */
import { asObject, asText, isBlank, isObject, sameText, type Value } from "../model/json";

const LINE = /^[ \t]*content-type[ \t]*:(.*)$/im;

/** False for text that only becomes headers in a run, or that is JSON. */
export function areEditable(headers: Value): boolean {
  return isBlank(headers) || isObject(headers) || (typeof headers === "string" && !/^\s*\{/.test(headers));
}

export function contentTypeOf(headers: Value): string {
  if (typeof headers === "string") return LINE.exec(headers)?.[1]?.trim() ?? "";
  return asText(Object.entries(asObject(headers)).find(([name]) => sameText(name, "content-type"))?.[1]);
}

/** An empty type takes the header out. */
export function withContentType(headers: Value, type: string): Value {
  if (headers && typeof headers === "string") {
    const others = headers.split(/\r?\n/).filter((line) => line.trim() && !LINE.test(line));
    return [...others, ...(type ? [`Content-Type: ${type}`] : [])].join("\n") || undefined;
  }
  const entries = Object.entries(asObject(headers)).filter(([name]) => !sameText(name, "content-type"));
  if (type) entries.push(["Content-Type", type]);
  return entries.length ? Object.fromEntries(entries) : undefined;
}
