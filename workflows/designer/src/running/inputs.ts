/** Between the fields of the run form, which hold text, and a run's typed inputs. */
import { entryOf, readEntry } from "../model/entries";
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
