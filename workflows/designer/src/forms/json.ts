import { isObject } from "../model/json";
import type { Json, JsonObject } from "../types";

export { isObject };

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
