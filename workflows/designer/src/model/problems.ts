/** Where the validator's findings belong on the canvas. */
import type { Definition, Problem } from "../types";
import { bodyOf, nodesById } from "./graph";

export interface PlacedProblem extends Problem {
  /** The loops in whose body its node or edge lies. */
  scope: string[];
}

/** The server reports what is in a loop's body on the loop, with the way in as its field. */
export function place(problem: Problem, graph: Definition, scope: string[] = []): PlacedProblem {
  const [, kind, index, rest] =
    problem.field?.match(/^config\.inline\.(nodes|edges)\[(\d+)\]\.?(.*)$/s) ?? [];
  const body = problem.node === null ? null : bodyOf(nodesById(graph).get(problem.node));
  const item = kind && body?.[kind as "nodes" | "edges"][Number(index)];
  if (!item || !body || problem.node === null) return { ...problem, scope };
  const subject = kind === "nodes" ? { node: item.id, edge: null } : { node: null, edge: item.id };
  const field = rest?.replace(/^data\.(?=config)/, "") || null;
  const message = problem.message.replace(/ \(in (node|edge) '.*'\)$/, "");
  return place({ ...problem, ...subject, field, message }, body, [...scope, problem.node]);
}

export const isError = (problem: Problem) => problem.level !== "warning";

export function keyOf(scope: string[], kind: "node" | "edge", id: string): string {
  return JSON.stringify([scope, kind, id]);
}

/** By `keyOf`. A loop also has the problems of its body, so that they show from outside. */
export function bySubject(problems: PlacedProblem[]): Map<string, PlacedProblem[]> {
  const found = new Map<string, PlacedProblem[]>();
  for (const problem of problems) {
    const { scope, node, edge } = problem;
    const keys = scope.map((loop, depth) => keyOf(scope.slice(0, depth), "node", loop));
    if (node !== null) keys.push(keyOf(scope, "node", node));
    if (edge !== null) keys.push(keyOf(scope, "edge", edge));
    for (const key of keys) found.get(key)?.push(problem) ?? found.set(key, [problem]);
  }
  return found;
}
