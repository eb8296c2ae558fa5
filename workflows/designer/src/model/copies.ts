/** Copying nodes, within a workflow or between two. */
import type { Definition, DefinitionEdge, DefinitionNode } from "../types";
import {
  allNodes,
  bodyOf,
  boundsOf,
  boxOf,
  edgeIds,
  freeName,
  groupsAround,
  mapEdges,
  mapNodes,
  namesInUse,
  nodesById,
  type Point,
  patched,
  positionOf,
  stepNames,
  textOf,
  withBody,
  withData,
} from "./graph";
import { followFailureEdges, meaningOf } from "./links";
import { type Move, moveNodes, snapped } from "./nodes";

/** These nodes, the members of those that are groups, and the edges between them. */
export function extract(graph: Definition, ids: ReadonlySet<string>): Definition {
  const nodes = graph.nodes.filter((node) =>
    [node, ...groupsAround(graph, node)].some(({ id }) => ids.has(id)),
  );
  const taken = new Set(nodes.map((node) => node.id));
  const standingAlone = (node: DefinitionNode) => {
    const { x, y } = boxOf(graph, node);
    return taken.has(node.parentId ?? "") ? node : patched(node, { parentId: undefined, position: { x, y } });
  };
  const edges = graph.edges.filter((edge) => taken.has(edge.source) && taken.has(edge.target));
  return followFailureEdges(graph, { nodes: nodes.map(standingAlone), edges });
}

export interface Inserted {
  graph: Definition;
  ids: string[];
  /** The free ids and aliases, by the originals'. The server makes the copies read each other by them. */
  names: Record<string, string>;
}

/** `graph` lies in `definition`. What was cut from there and `comesBack` gets its readers again. */
export function insert(
  definition: Definition,
  graph: Definition,
  copy: Definition,
  at: Point,
  comesBack = false,
): Inserted {
  const bounds = boundsOf(copy.nodes.map((node) => boxOf(copy, node)));
  const shift = snapped({ x: at.x - bounds.x, y: at.y - bounds.y });
  const moves = new Map<string, Move>();
  for (const node of copy.nodes.filter((each) => !groupsAround(copy, each).length)) {
    moves.set(node.id, { position: { x: positionOf(node).x + shift.x, y: positionOf(node).y + shift.y } });
  }
  const inUse = namesInUse(definition);
  const avoided = new Set([...inUse, ...namesInUse(copy)]);
  const names = freeNames(copy, comesBack ? stepNames(definition) : inUse, avoided);
  const takenEdgeIds = edgeIds(graph);
  const { nodes, edges } = mapEdges(withNames(moveNodes(copy, moves), names), (edge) => ({
    ...edge,
    id: freeName(edge.id, takenEdgeIds),
  }));
  return {
    graph: { ...graph, nodes: [...graph.nodes, ...nodes], edges: [...graph.edges, ...edges] },
    ids: nodes.map((node) => node.id),
    names: Object.fromEntries(names),
  };
}

const aliasOf = (node: DefinitionNode) => textOf(node.data.outputVariable).trim();

function freeNames(copy: Definition, taken: Set<string>, avoided: Set<string>): Map<string, string> {
  const own = new Set(allNodes(copy).flatMap((node) => [node.id, aliasOf(node)]));
  const clashing = [...own].filter((name) => name && taken.has(name.toLowerCase()));
  const stem = (name: string) => name.replace(/(?<=\D)\d+$/, "");
  return new Map(clashing.map((name) => [name, freeName(stem(name), avoided)]));
}

function withNames(graph: Definition, names: Map<string, string>): Definition {
  const renamed = (name: string) => names.get(name) ?? name;

  function inEdge(edge: DefinitionEdge): DefinitionEdge {
    const moved = { ...edge, source: renamed(edge.source), target: renamed(edge.target) };
    // The canvas draws these at once.
    const meaning = meaningOf(edge, nodesById(graph).get(edge.source));
    const isOutcome = meaning === "success" || meaning === "failed";
    return isOutcome ? withData(moved, { condition: `${moved.source}.${meaning}` }) : moved;
  }

  function inNode(node: DefinitionNode): DefinitionNode {
    const [body, alias] = [bodyOf(node), names.get(aliasOf(node))];
    const moved = patched(node, { id: renamed(node.id), parentId: node.parentId && renamed(node.parentId) });
    const named = alias ? withData(moved, { outputVariable: alias }) : moved;
    return body ? withBody(named, withNames(body, names)) : named;
  }

  return mapEdges(mapNodes(graph, inNode), inEdge);
}
