/** Where several edges lead into one step. */
import type { Definition, DefinitionEdge, DefinitionNode } from "../types";
import { cached, nodesById, textOf, typeOf } from "./graph";
import { meaningOf } from "./links";

/** By target. A run drops an edge that is disabled, or that has a disabled end. */
export const activeEdgesInto = cached((graph: Definition): Map<string, DefinitionEdge[]> => {
  const isOn = (id: string) => nodesById(graph).has(id) && !nodesById(graph).get(id)?.data.disabled;
  const active = graph.edges.filter((edge) => !edge.data?.disabled && isOn(edge.source) && isOn(edge.target));
  return Map.groupBy(active, (edge) => edge.target);
});

function conditionsInto(graph: Definition, node: DefinitionNode) {
  const edges = activeEdgesInto(graph).get(node.id) ?? [];
  return edges.map((edge) => meaningOf(edge, nodesById(graph).get(edge.source)));
}

/** Its edges may be alternatives, so the server does not publish it until `join` says what is meant. */
export function needsJoin(graph: Definition, node: DefinitionNode): boolean {
  const conditions = conditionsInto(graph, node);
  if (conditions.length < 2) return false;
  if (typeOf(node) !== "junction") return conditions.includes("failed") || conditions.includes("condition");
  const waitsForAll = ["", "waitall"].includes(textOf(node.data.config?.mode).toLowerCase());
  return waitsForAll && conditions.includes("failed");
}

/** Whether `join` has a say in when it runs. A junction has a mode of its own. */
export function joinsEdges(graph: Definition, node: DefinitionNode): boolean {
  return typeOf(node) === "junction" ? needsJoin(graph, node) : conditionsInto(graph, node).length > 1;
}

const undecided = cached((graph: Definition) =>
  graph.nodes.filter((node) => !textOf(node.data.join) && needsJoin(graph, node)).map((node) => node.id),
);

/** The steps for which this change has raised the question. */
export function joinsToAsk(before: Definition, after: Definition): string[] {
  return undecided(after).filter((id) => !undecided(before).includes(id));
}
