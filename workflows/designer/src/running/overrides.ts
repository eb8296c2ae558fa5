/** Values that someone puts in the place of a run's own. */
import { type Entry, entryOf, type Reading, readEntry } from "../model/entries";
import type { JsonObject } from "../types";

export type Overrides = ReadonlyMap<string, Entry>;

/** What the server shows in the place of a secret, and of the rest of a long value. */
const STAND_INS = ["***", "…(cut for display; "];

export function readOverride(override: Entry, shown: Entry): Reading {
  if (STAND_INS.some((mark) => shown.text.includes(mark) && override.text.includes(mark))) {
    return {
      error: "A part of it is masked or cut, and would reach the run like that. Enter the whole value.",
    };
  }
  return readEntry(override);
}

/** Null while one of them cannot be used. */
export function valuesOf(overrides: Overrides, shown: JsonObject): JsonObject | null {
  const values = [...overrides].map(([name, entry]) => [
    name,
    readOverride(entry, entryOf(shown[name] ?? "")).value,
  ]);
  return values.some(([, value]) => value === undefined) ? null : Object.fromEntries(values);
}
