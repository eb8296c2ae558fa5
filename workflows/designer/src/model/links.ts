/** Drawing, changing and removing edges. */

import type { Definition, DefinitionEdge, DefinitionNode, JsonObject } from "../types";
import {
  cached,
  edgeIds,
  freeName,
  mapEdges,
  mapNodes,
  nodesById,
  patched,
  reachableFrom,
  textOf,
  typeOf,
  withData,
} from "./graph";
import { asList, asObject, asText, isObject } from "./json";
import { joinPath } from "./templates";

export type Outcome = "success" | "failed";

/** When the edge is taken, as far as its source alone decides that. */
export function meaningOf(edge: DefinitionEdge, source?: DefinitionNode): Outcome | "always" | "condition" {
  if (edge.data?.conditionExpression) return "condition";
  const shortcut = textOf(edge.data?.condition).trim().toLowerCase();
  if (!shortcut || shortcut === "always") return "always";
  const names = [edge.source, textOf(source?.data.outputVariable)].map((name) => name.toLowerCase());
  const reads = (outcome: Outcome) => names.some((name) => shortcut === `${name}.${outcome}`);
  return (["success", "failed"] as const).find(reads) ?? "condition";
}

export function canConnect(graph: Definition, source: string, target: string): boolean {
  if (graph.edges.some((edge) => edge.source === source && edge.target === target)) return false;
  return !reachableFrom(graph, target).has(source);
}

export function connect(graph: Definition, source: string, target: string, outcome: Outcome): Definition {
  const from = nodesById(graph).get(source);
  if (!from || !canConnect(graph, source, target)) return graph;
  const data = (outcome === "success" && nextCase(graph, from)) || { condition: `${source}.${outcome}` };
  const edge = { id: freeName(`${source}-${target}`, edgeIds(graph)), source, target, type: "labeled", data };
  return followFailureEdges(graph, { ...graph, edges: [...graph.edges, edge] });
}

/** The names of a decision's cases, and last that of its default. */
export function casesOf(node?: DefinitionNode): string[] {
  if (!node || typeOf(node) !== "decision") return [];
  const { cases, defaultCaseName } = asObject(node.data.config);
  const names = asList(cases).map((each) => asText(asObject(each).name));
  return [...new Set([...names, asText(defaultCaseName) || "default"])].filter(Boolean);
}

/** An edge out of a decision takes the first case that no edge has yet. */
function nextCase(graph: Definition, node: DefinitionNode): JsonObject | null {
  if (!asList(node.data.config?.cases).length) return null;
  const routed = graph.edges
    .filter((edge) => edge.source === node.id)
    .map((edge) => edge.data?.conditionExpression)
    .map((tree) => (isObject(tree) && isObject(tree.right) ? tree.right.value : null));
  const name = casesOf(node).find((each) => !routed.includes(each));
  if (!name) return null;
  const left = { kind: "variable", stepId: node.id, field: "param", paramName: "case" };
  return {
    conditionExpression: { type: "comparison", left, op: "==", right: { kind: "literal", value: name } },
  };
}

export function replaceEdge(graph: Definition, changed: DefinitionEdge): Definition {
  return followFailureEdges(
    graph,
    mapEdges(graph, (edge) => (edge.id === changed.id ? changed : edge)),
  );
}

export function reconnect(graph: Definition, id: string, source: string, target: string): Definition {
  const edge = graph.edges.find((each) => each.id === id);
  const others = { ...graph, edges: graph.edges.filter((each) => each !== edge) };
  if (!edge || !canConnect(others, source, target)) return graph;
  const meaning = meaningOf(edge, nodesById(graph).get(edge.source));
  const shortcut = meaning === "success" || meaning === "failed" ? { condition: `${source}.${meaning}` } : {};
  return replaceEdge(graph, withData({ ...edge, source, target }, { ...shortcut, controlPoints: undefined }));
}

/** The edge keeps its condition and leads to the node, and a new one leads on from there. */
export function insertOnEdge(graph: Definition, edgeId: string, nodeId: string): Definition {
  const edge = graph.edges.find((each) => each.id === edgeId);
  if (!edge) return graph;
  return connect(reconnect(graph, edgeId, edge.source, nodeId), nodeId, edge.target, "success");
}

/** A step tolerates its failure from its first failure edge on, until the last one is gone. */
export function followFailureEdges(before: Definition, after: Definition): Definition {
  const [was, is] = [handledSteps(before), handledSteps(after)];
  return mapNodes(after, (node) => {
    if (was.has(node.id) === is.has(node.id)) return node;
    const config = patched(node.data.config, { onError: is.has(node.id) ? "tolerate" : undefined });
    return withData(node, { config });
  });
}

export const handledSteps = cached((graph: Definition): Set<string> => {
  const handles = (edge: DefinitionEdge) =>
    edge.data?.disabled !== true &&
    nodesById(graph).get(edge.target)?.data.disabled !== true &&
    meaningOf(edge, nodesById(graph).get(edge.source)) === "failed";
  return new Set(graph.edges.filter(handles).map((edge) => edge.source));
});

function operandInWords(operand: unknown): string {
  if (!isObject(operand)) return "";
  if (operand.kind !== "variable") return String(operand.value ?? "");
  const name = textOf(operand.paramName) || textOf(operand.name) || textOf(operand.field) || "output";
  return joinPath(name, textOf(operand.path));
}

function inWords(part: unknown, isNested = false): string {
  if (!isObject(part)) return "…";
  if (part.type === "not") return `not (${inWords(part.child)})`;
  if (part.type === "comparison") {
    return `${operandInWords(part.left)} ${textOf(part.op)} ${operandInWords(part.right)}`.trim();
  }
  if (part.type !== "group" || !Array.isArray(part.children) || !part.children.length) return "…";
  const words = part.children.map((child) => inWords(child, true)).join(` ${textOf(part.op).toLowerCase()} `);
  return isNested && part.children.length > 1 ? `(${words})` : words;
}

/** A few words for an edge that has no label of its own. */
export function describeCondition(edge: DefinitionEdge): string {
  const tree = edge.data?.conditionExpression;
  if (!isObject(tree)) return `if ${textOf(edge.data?.condition)}`;
  const isCase = operandInWords(tree.left) === "case" && tree.op === "==";
  return isCase ? operandInWords(tree.right) : `if ${inWords(tree)}`;
}
