/** JSON in which no digit changes. JavaScript's numbers would round a long id, and turn 1.50 into 1.5. */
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
