/** The `{{…}}` syntax, as workflows/definition/templates.py reads it. */
import type { Json } from "../types";
import { isObject } from "./json";

export const NAME = String.raw`[\p{L}\p{N}_\-]+`;
const STRING = String.raw`"(?:[^"\\\n]|\\.)*"`;
const QUOTED = String.raw`(?:'(?:[^'\\\n]|\\.)*'|${STRING})`;
/** One of `.key`, `[0]` and `['any key']`. */
export const PART = String.raw`(?:\.${NAME}|\[(?:\d+|${QUOTED})\])`;
const LITERAL = String.raw`(?:${STRING}|[\w.+\-]+|[\[\{](?:${STRING}|[^"\n]){0,300}?[\]\}])`;
/** What may follow the path. */
export const OPTIONS = String.raw`(?:[ \t]*\?\?[ \t]*(?<fallback>${LITERAL}))?(?:[ \t]*\|[ \t]*raw)?[ \t]*`;

/** Its groups are `path` and `fallback`. */
export function templatePattern(): RegExp {
  return new RegExp(String.raw`\{\{[ \t]*(?<path>(?!\d+\.\d)${NAME}${PART}+)${OPTIONS}\}\}`, "gu");
}

const WHOLE_NAME = new RegExp(`^${NAME}$`, "u");

export const isName = (text: string) => WHOLE_NAME.test(text);

/** The part of a path that reads this key. */
export function keyPart(key: string): string {
  return isName(key) ? `.${key}` : `['${key.replace(/['\\]/g, "\\$&")}']`;
}

/** Puts a path behind what it starts from. A path of its own, such as `a.b` or `[0]`, has no leading dot. */
export function joinPath(head: string, path: string): string {
  return !path || /^[.[]/.test(path) ? head + path : `${head}.${path}`;
}

const VARIABLE = new RegExp(
  String.raw`^(?:(?:manual|globals)${PART}|${NAME}\.(?:param${PART}|(?:output|error|success|json|items)\b))`,
  "u",
);

/** The inputs, globals and results that the templates in a value read, without their paths. */
export function variablesIn(value: Json): string[] {
  if (Array.isArray(value)) return [...new Set(value.flatMap(variablesIn))];
  if (isObject(value)) return variablesIn(Object.entries(value));
  const templates = typeof value === "string" ? [...value.matchAll(templatePattern())] : [];
  return [...new Set(templates.flatMap(({ groups }) => VARIABLE.exec(groups?.path ?? "") ?? []))];
}
