/** A value as someone enters it: a type, and text to be read as that type. */
import type { Json } from "../types";
import { isNumber, parseJson } from "./json";

export const VALUE_TYPES = { text: "Text", number: "Number", boolean: "Boolean", null: "Null", json: "JSON" };
export type ValueType = keyof typeof VALUE_TYPES;

export interface Entry {
  type: ValueType;
  text: string;
}

export type Reading = { value: Json; error?: undefined } | { value?: undefined; error: string };

const NUMBER = /^(?:\+|(-))?(?=\.?\d)0*(\d*)(?:\.(\d*))?(e[+-]?\d+)?$/i;

export function entryOf(value: Json): Entry {
  if (typeof value === "string") return { type: "text", text: value };
  const text = JSON.stringify(value, null, 2);
  if (isNumber(value)) return { type: "number", text };
  if (value === null) return { type: "null", text };
  return { type: typeof value === "boolean" ? "boolean" : "json", text };
}

/** The text stays wherever the other type is entered as text. */
export function withType({ type: before, text }: Entry, type: ValueType): Entry {
  if (type === "null") return { type, text: "null" };
  if (type === "boolean") return { type, text: String(text.trim().toLowerCase() === "true") };
  if (text && before !== "null") return { type, text };
  return { type, text: { text: "", number: "0", json: "{}" }[type] };
}

export function readEntry({ type, text }: Entry): Reading {
  if (type === "text") return { value: text };
  if (type === "number") {
    // People also write +5, 007 and .5, which JSON does not allow.
    const [found, sign = "", whole, fraction, exponent = ""] = NUMBER.exec(text.trim()) ?? [];
    if (!found) return { error: "It is not a number, such as 3 or 2.5." };
    return { value: parseJson(`${sign}${whole || 0}${fraction ? `.${fraction}` : ""}${exponent}`) };
  }
  try {
    return { value: parseJson(text) };
  } catch (error) {
    return { error: `It is not JSON yet. ${(error as Error).message}` };
  }
}
