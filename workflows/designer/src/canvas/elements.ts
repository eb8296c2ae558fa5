/** A graph as React Flow's nodes and edges. What did not change keeps its identity, and so is not drawn again. */
import type { Edge, Node } from "@xyflow/react";
import {
  boxOf,
  cached,
  groupsAround,
  isCollapsed,
  isStep,
  kindOf,
  labelOf,
  nodesById,
  positionOf,
  sizeOf,
  textOf,
} from "../model/graph";
import { meaningOf } from "../model/links";
import type { Move } from "../model/nodes";
import type { Definition, DefinitionEdge, DefinitionNode } from "../types";
import { laneOf } from "./edgePath";

export type FlowNode = Node<{ node: DefinitionNode }>;
export type FlowEdge = Edge<{
  edge: DefinitionEdge;
  meaning: ReturnType<typeof meaningOf>;
  /** False if an end is inside a collapsed group, so that stored sides and bends do not apply. */
  isDirect: boolean;
  isOnlyWayIn: boolean;
  /** See `laneOf`. */
  lane?: number;
}>;

// Edges are at 0.
const LAYERS = { frame: -200, note: -100, step: 1 };

function reusing<K extends object, V>() {
  const made = new WeakMap<K, { signature: string; value: V }>();
  return (key: K, facts: unknown[], make: () => V): V => {
    const signature = JSON.stringify(facts);
    if (made.get(key)?.signature !== signature) made.set(key, { signature, value: make() });
    return made.get(key)?.value as V;
  };
}

const reuseNode = reusing<DefinitionNode, FlowNode>();
const reuseEdge = reusing<DefinitionEdge, FlowEdge>();
const dataOf = cached((node: DefinitionNode) => ({ node }));

export function flowNodes(graph: Definition, selected: ReadonlySet<string>): FlowNode[] {
  return graph.nodes.map((node) => {
    const groups = groupsAround(graph, node);
    const [parentId, hidden] = [groups[0]?.id, groups.some(isCollapsed)];
    return reuseNode(node, [parentId, hidden, groups.length, selected.has(node.id)], () => ({
      id: node.id,
      type: kindOf(node),
      position: positionOf(node),
      ...sizeOf(node),
      measured: sizeOf(node),
      parentId,
      hidden,
      selected: selected.has(node.id),
      zIndex: isCollapsed(node) ? LAYERS.step : LAYERS[kindOf(node)] + groups.length,
      ariaLabel: labelOf(node),
      data: dataOf(node),
    }));
  });
}

export function withMove(node: FlowNode, { position, size }: Move): FlowNode {
  // `dragging` keeps it drawn while the pointer is outside the canvas.
  return {
    ...node,
    dragging: true,
    position: position ?? node.position,
    ...(size && { ...size, measured: size }),
  };
}

export function flowEdges(graph: Definition, selected: ReadonlySet<string>): FlowEdge[] {
  const incoming = Map.groupBy(graph.edges, (edge) => edge.target);
  const shownAs = (node: DefinitionNode) => groupsAround(graph, node).findLast(isCollapsed) ?? node;
  return graph.edges.flatMap((edge) => {
    const [from, to] = [nodesById(graph).get(edge.source), nodesById(graph).get(edge.target)];
    if (!(from && to && isStep(from) && isStep(to))) return [];
    const [source, target] = [shownAs(from).id, shownAs(to).id];
    const isDirect = source === edge.source && target === edge.target;
    if (source === target && !isDirect) return [];
    const facts = {
      meaning: meaningOf(edge, from),
      isDirect,
      isOnlyWayIn: incoming.get(to.id)?.length === 1,
      lane: laneOf(graph, boxOf(graph, shownAs(from)), boxOf(graph, shownAs(to))),
    };
    const ariaLabel = `Edge from ${labelOf(from)} to ${labelOf(to)}`;
    const leavesRight = (textOf(edge.sourceHandle) || "right") === "right";
    return reuseEdge(edge, [source, target, facts, ariaLabel, selected.has(edge.id)], () => ({
      id: edge.id,
      type: "link",
      source,
      target,
      sourceHandle: facts.meaning === "failed" && leavesRight && source === from.id ? "failed" : "success",
      selected: selected.has(edge.id),
      reconnectable: isDirect && leavesRight && (textOf(edge.targetHandle) || "left") === "left" && undefined,
      ariaLabel,
      data: { edge, ...facts },
    }));
  });
}
