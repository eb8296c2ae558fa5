/** What text fields and editors share about completing `{{`. */
import type { Variable } from "./visible";

/** A longer list helps nobody, and typing narrows it. */
export const MOST_OFFERED = 200;

/** The range that a chosen template replaces, and what was typed of it. */
export function openTemplate(
  text: string,
  caret: number,
): { from: number; to: number; typed: string } | null {
  const before = /\{\{([\p{L}\p{N}_.[\]-]*)$/u.exec(text.slice(0, caret));
  if (!before) return null;
  const after = /^[\p{L}\p{N}_.[\]-]*\}\}/u.exec(text.slice(caret));
  return { from: before.index, to: caret + (after?.[0].length ?? 0), typed: before[1] ?? "" };
}

export function matching(variables: Variable[], typed: string): Variable[] {
  const wanted = typed.toLowerCase();
  const byPath = variables.filter(({ path }) => path.toLowerCase().includes(wanted));
  // A step is also found by its label, which is all that the canvas shows of it.
  const found = byPath.length
    ? byPath
    : variables.filter(({ group }) => group.toLowerCase().includes(wanted));
  return found.slice(0, MOST_OFFERED);
}

export function templateOf(variable: Variable): string {
  return `{{${variable.path}}}`;
}

export function detailOf({ value, description }: Variable): string {
  return value === undefined ? description : `= ${value === "" ? "(empty)" : value}`;
}

/** The text with the last run's values, or null if it has no template with one. */
export function preview(text: string, variables: Variable[]): string | null {
  const filled = text.replace(
    /\{\{([^{}\s]+)\}\}/g,
    (template, path) => variables.find((variable) => variable.path === path)?.value ?? template,
  );
  return filled === text ? null : filled;
}
