/** What text fields and editors share about completing `{{`. */
import { entryOf, readEntry } from "../../model/entries";
import { NAME, OPTIONS, PART, templatePattern } from "../../model/templates";
import type { Variable } from "./visible";

/** A longer list helps nobody, and typing narrows it. */
export const MOST_OFFERED = 200;

const PATH_SO_FAR = String.raw`(?:[\p{L}\p{N}_.\[\]\-]|'(?:[^'\\\n]|\\.)*(?:'|$))*`;
const OPTION_SO_FAR = String.raw`[ \t]*(?:\?\??|\|[ \t]*(?:r|ra|raw)?)?`;
const BEFORE_CARET = new RegExp(
  String.raw`\{\{[ \t]*(?<path>${PATH_SO_FAR})(?<option>${OPTION_SO_FAR})$`,
  "u",
);
const AFTER_CARET = new RegExp(String.raw`^(?:[^'\{\}\n]*'\])?${PATH_SO_FAR}(?<options>${OPTIONS})\}\}`, "u");
const WHOLE_PATH = new RegExp(`^${NAME}${PART}+$`, "u");
const OFFERED_OPTIONS = {
  '?? ""': "This JSON value stands in if it is missing or null.",
  "| raw": "It goes in as it is, and is not escaped.",
};

export interface Offer extends Variable {
  /** What replaces the range. */
  template: string;
}

/** What can complete the template at the caret, and the range that it replaces. Null outside a template. */
export function completion(
  text: string,
  caret: number,
  variables: Variable[],
): { from: number; to: number; offers: Offer[] } | null {
  const before = BEFORE_CARET.exec(text.slice(0, caret));
  if (!before) return null;
  const { path = "", option = "" } = before.groups ?? {};
  const after = AFTER_CARET.exec(text.slice(caret));
  const kept = after?.groups?.options?.trimEnd() ?? "";
  const range = { from: before.index, to: caret + (after?.[0].length ?? 0) };
  if (!option) {
    const offers = matching(variables, path).map((each) => ({
      ...each,
      template: `{{${each.path}${kept}}}`,
    }));
    return { ...range, offers };
  }
  const rest = /^([^{}\n]*)\}\}/.exec(text.slice(caret))?.[1] ?? "";
  if (!WHOLE_PATH.test(path) || rest.trim()) return null;
  const offers = Object.entries(OFFERED_OPTIONS)
    .filter(([written]) => written.startsWith(option.trim().charAt(0)))
    .map(([written, description]) => ({
      path: written,
      group: path,
      description,
      template: `{{${path} ${written}}}`,
    }));
  return { ...range, offers };
}

function matching(variables: Variable[], typed: string): Variable[] {
  const wanted = typed.toLowerCase();
  const byPath = variables.filter(({ path }) => path.toLowerCase().includes(wanted));
  // A step is also found by its label, which is all that the canvas shows of it.
  const found = byPath.length
    ? byPath
    : variables.filter(({ group }) => group.toLowerCase().includes(wanted));
  return found.slice(0, MOST_OFFERED);
}

export function detailOf({ value, description, type }: Variable): string {
  const detail = value === undefined ? description : `= ${value === "" ? "(empty)" : value}`;
  return [type !== "string" && type !== "any" && type, detail].filter(Boolean).join(" ");
}

/** The text with the last run's values, or null if it has no template with one. */
export function preview(text: string, variables: Variable[]): string | null {
  const filled = text.replace(templatePattern(), (template, path: string, fallback?: string) => {
    const known = variables.find((variable) => variable.path === path);
    if (known?.type !== "null" || !fallback) return known?.value ?? template;
    const { value } = readEntry({ type: "json", text: fallback });
    return value === undefined ? template : entryOf(value ?? "").text;
  });
  return filled === text ? null : filled;
}
