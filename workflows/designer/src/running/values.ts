/** From the text that someone enters to a run's typed values: its inputs, and overrides of its variables. */
import { type Entry, entryOf, type Reading, readEntry } from "../model/entries";
import type { Parameter } from "../state/server";
import type { Json, JsonObject } from "../types";

export function defaultText({ type, default: value }: Parameter): string {
  if (value === null) return "";
  return type === "json" ? JSON.stringify(value, null, 2) : entryOf(value).text;
}

/** Without a value the input is left out, so that its default applies. */
function read({ type, options }: Parameter, text: string): { value?: Json; error?: string } {
  if (type === "string") return { value: text };
  if (type === "secret" ? !text : !text.trim()) return {};
  if (type === "number" || type === "boolean" || type === "json") return readEntry({ type, text });
  return { value: options.find((option) => entryOf(option).text === text) ?? text };
}

/** `refusals` says, by name, why a text cannot be read. */
export function readInputs(
  parameters: Parameter[],
  texts: ReadonlyMap<string, string>,
): { inputs: JsonObject; refusals: Map<string, string> } {
  const readings = parameters.map((each) => ({ name: each.name, ...read(each, texts.get(each.name) ?? "") }));
  return {
    inputs: Object.fromEntries(
      readings.flatMap(({ name, value }) => (value === undefined ? [] : [[name, value]])),
    ),
    refusals: new Map(readings.flatMap(({ name, error }) => (error ? [[name, error]] : []))),
  };
}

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
