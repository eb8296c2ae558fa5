/** Removing nodes and edges. */
import type { Definition, DefinitionEdge, DefinitionNode, Json } from "../types";
import { nodesById, textOf, typeOf, withData, wordsIn } from "./graph";
import { ungroup } from "./groups";
import { asObject } from "./json";
import { followFailureEdges, meaningOf, reconnect } from "./links";
import type { Selection } from "./nodes";

/** A group's members stay. Taking one step out of a chain closes the chain, if no condition is lost by that. */
export function remove(graph: Definition, selection: Selection): Definition {
  const [only = "", ...more] = selection.nodes;
  const step = more.length ? undefined : nodesById(graph).get(only);
  const { nodes, edges } = ungroup(step ? bridged(graph, step) : graph, selection.nodes);
  const stays = (id: string) => !selection.nodes.has(id);
  return followFailureEdges(graph, {
    ...graph,
    nodes: nodes.filter((node) => stays(node.id)),
    edges: edges.filter((edge) => stays(edge.source) && stays(edge.target) && !selection.edges.has(edge.id)),
  });
}

const isTrigger = (node?: DefinitionNode) => node !== undefined && typeOf(node).endsWith("Trigger");

function bridged(graph: Definition, step: DefinitionNode): Definition {
  const [into, ...otherInto] = graph.edges.filter((edge) => edge.target === step.id);
  const [out, ...otherOut] = graph.edges.filter((edge) => edge.source === step.id);
  if (!into || !out || otherInto.length || otherOut.length) return graph;
  // Each of these holds back more than its edges say.
  if ([step, into, out].some((each) => each.data?.disabled) || isTrigger(step) || typeOf(step) === "junction")
    return graph;
  // A join passes over a step that was skipped, but is stopped by an edge that is closed.
  const isJoin = graph.edges.some((edge) => edge !== out && edge.target === out.target);
  if (isJoin && textOf(nodesById(graph).get(out.target)?.data.join).toLowerCase() !== "any") return graph;
  const edge = withBothConditions(graph, into, step, out);
  if (!edge) return graph;
  const edges = graph.edges.map((each) => (each === into ? edge : each));
  return reconnect({ ...graph, edges }, into.id, into.source, out.target);
}

/** Null if one edge cannot say what the two said. */
function withBothConditions(
  graph: Definition,
  into: DefinitionEdge,
  step: DefinitionNode,
  out: DefinitionEdge,
): DefinitionEdge | null {
  const source = nodesById(graph).get(into.source);
  const [first, second] = [meaningOf(into, source), meaningOf(out, step)];
  if (second === "success" || second === "always") return into;
  // The source's failure would no longer count as handled.
  if (second === "failed" || first === "failed") return null;
  const asksNothing = first === "always" || (first === "success" && isTrigger(source));
  const [earlier, later] = [asksNothing ? [] : [treeOf(into)], treeOf(out)];
  const words = wordsIn(later);
  const readsStep = [step.id, textOf(step.data.outputVariable).trim()].some(
    (name) => name && [...wordsIn(name)].every((word) => words.has(word)),
  );
  // An import's findings count only at the top of a condition.
  const hasFindings = !asksNothing && [...earlier, later].some((tree) => "_import" in asObject(tree));
  if (readsStep || hasFindings) return null;
  const conditionExpression = asksNothing
    ? later
    : { type: "group", op: "AND", children: [...earlier, later] };
  const label = [into, out].map((edge) => textOf(edge.data?.label));
  const namesBoth = label[1] && (asksNothing || first === "success" || label[0]);
  return withData(into, {
    condition: undefined,
    conditionExpression,
    label: namesBoth ? label.filter(Boolean).join(", ") : undefined,
  });
}

function treeOf({ data }: DefinitionEdge): Json {
  if (data?.conditionExpression) return data.conditionExpression;
  const [, stepId = "", outcome = ""] =
    /^(.*)\.(success|failed)$/is.exec(textOf(data?.condition).trim()) ?? [];
  const op = outcome.toLowerCase() === "failed" ? "isFalse" : "isTrue";
  return { type: "comparison", left: { kind: "variable", stepId, field: "success" }, op };
}
