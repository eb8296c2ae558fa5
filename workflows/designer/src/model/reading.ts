import type { Definition } from "../types";
import { asGraph } from "./graph";
import { isObject, parseJson } from "./json";
import { withPositions } from "./layout";

/** Null if the text holds no graph. */
export function readDefinition(text: string): Definition | null {
  try {
    const value = parseJson(text);
    const graph = isObject(value) ? asGraph(value) : null;
    return graph && withPositions(graph);
  } catch {
    return null;
  }
}
