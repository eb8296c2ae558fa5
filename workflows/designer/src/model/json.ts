/** Reading JSON. No digit changes: JavaScript's numbers would round a long id, and turn 1.50 into 1.5. */
import type { Json, JsonObject } from "../types";

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

/** A number that JavaScript would write differently. `JSON.stringify` writes it as it was read. */
export class Digits {
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  toJSON(): unknown {
    return JSON.rawJSON(this.#text);
  }

  toString(): string {
    return this.#text;
  }
}

/** Use it in place of `JSON.parse` for whatever holds a user's values. */
export function parseJson(text: string): Json {
  return JSON.parse(text, (_, value, context?: { source: string }) =>
    typeof value === "number" && context && context.source !== String(value)
      ? new Digits(context.source)
      : value,
  );
}

export function isNumber(value: unknown): value is number | Digits {
  return typeof value === "number" || value instanceof Digits;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);
}

export function isListOrObject(value: unknown): value is Json[] | JsonObject {
  return Array.isArray(value) || isObject(value);
}

/** Undefined stands for a key that is left out. */
export type Value = Json | undefined;

export function asObject(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

export function asList(value: unknown): Json[] {
  return Array.isArray(value) ? value : [];
}

/** As the server reads a value where it wants text. */
export function asText(value: Value): string {
  if (typeof value === "string") return value;
  return value === undefined || value === null ? "" : JSON.stringify(value);
}

export function isBlank(value: Value): value is undefined | null | "" {
  return value === undefined || value === null || value === "";
}

/** Undefined for what is neither, such as a template. */
export function asBoolean(value: Value): boolean | undefined {
  const text = asText(value).trim().toLowerCase();
  if (["true", "1", "yes", "on"].includes(text)) return true;
  return ["false", "0", "no", "off"].includes(text) ? false : undefined;
}

export function sameText(one: Value, other: Value): boolean {
  return asText(one).trim().toLowerCase() === asText(other).trim().toLowerCase();
}

export function hasTemplate(value: Value): boolean {
  return typeof value === "string" && value.includes("{{");
}

/** A copy in which the other keys keep their values and their order. */
export function withKey(object: JsonObject, key: string, value: Value): JsonObject {
  if (value !== undefined) return { ...object, [key]: value };
  return Object.fromEntries(Object.entries(object).filter(([name]) => name !== key));
}
