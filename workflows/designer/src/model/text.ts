/** A definition as JSON text. JavaScript's numbers would round a long id, and turn 1.0 into 1. */
import type { Definition } from "../types";
import { asGraph, isObject } from "./graph";
import { withPositions } from "./layout";

// Older browsers lack both of these, and write numbers their own way.
const exact = JSON as typeof JSON & { rawJSON?: (text: string) => unknown };
type Reviver = (key: string, value: unknown, context?: { source?: string }) => unknown;

/** Null if the text holds no graph. */
export function readDefinition(text: string): Definition | null {
  try {
    const value: unknown = JSON.parse(text);
    const graph = isObject(value) ? asGraph(value) : null;
    return graph && withPositions(graph);
  } catch {
    return null;
  }
}

/** A number that still has the value it had in `original` keeps its digits. */
export function writeDefinition(definition: Definition, original: string): string {
  const keepDigits: Reviver = (_, value, context) =>
    typeof value === "number" && context?.source && context.source !== String(value)
      ? new Digits(context.source)
      : value;
  return JSON.stringify(
    exact.rawJSON ? withDigits(definition, JSON.parse(original, keepDigits)) : definition,
  );
}

class Digits {
  readonly text: string;
  constructor(text: string) {
    this.text = text;
  }
}

function withDigits(value: unknown, original: unknown): unknown {
  if (original instanceof Digits)
    return value === Number(original.text) ? exact.rawJSON?.(original.text) : value;
  if (Array.isArray(value) && Array.isArray(original)) {
    const idOf = (item: unknown, index: number) =>
      isObject(item) && typeof item.id === "string" ? item.id : index;
    const originals = new Map(original.map((item, index) => [idOf(item, index), item]));
    return value.map((item, index) => withDigits(item, originals.get(idOf(item, index))));
  }
  if (!(isObject(value) && isObject(original))) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, withDigits(item, original[key])]),
  );
}
