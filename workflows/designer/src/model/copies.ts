/** Copying nodes, within a workflow or between two. */
import type { Definition, DefinitionEdge, DefinitionNode } from "../types";
import {
  allNodes,
  boundsOf,
  boxOf,
  edgeIds,
  freeName,
  groupsAround,
  mapEdges,
  mapNodes,
  type Point,
  patched,
  positionOf,
  textOf,
} from "./graph";
import { isObject } from "./json";
import { followFailureEdges } from "./links";
import { type Move, moveNodes, snapped } from "./nodes";
import { NAME } from "./templates";

const STEP_IN_TEMPLATE = new RegExp(
  String.raw`(?<=\{\{[ \t]*)${NAME}(?=\.(output|error|success|param|json|items)\b)`,
  "giu",
);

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

/** Returns the graph and the new nodes' ids. `names` are those that the whole definition uses. */
export function insert(
  graph: Definition,
  copy: Definition,
  names: Set<string>,
  at: Point,
): [Definition, string[]] {
  const bounds = boundsOf(copy.nodes.map((node) => boxOf(copy, node)));
  const shift = snapped({ x: at.x - bounds.x, y: at.y - bounds.y });
  const moves = new Map<string, Move>();
  for (const node of copy.nodes.filter((each) => !groupsAround(copy, each).length)) {
    moves.set(node.id, { position: { x: positionOf(node).x + shift.x, y: positionOf(node).y + shift.y } });
  }
  const takenEdgeIds = edgeIds(graph);
  const { nodes, edges } = mapEdges(withFreeNames(moveNodes(copy, moves), names), (edge) => ({
    ...edge,
    id: freeName(edge.id, takenEdgeIds),
  }));
  const joined = { ...graph, nodes: [...graph.nodes, ...nodes], edges: [...graph.edges, ...edges] };
  return [joined, nodes.map((node) => node.id)];
}

/** The copies read each other where the originals did. */
function withFreeNames(copy: Definition, taken: Set<string>): Definition {
  const own = allNodes(copy).flatMap((node) => [node.id, textOf(node.data.outputVariable)]);
  const clashing = [...new Set(own)].filter((name) => name && taken.has(name.toLowerCase()));
  for (const name of own) taken.add(name.toLowerCase());
  const exact = new Map(clashing.map((name) => [name, freeName(name.replace(/(?<=\D)\d+$/, ""), taken)]));
  const folded = new Map([...exact].map(([name, free]) => [name.toLowerCase(), free]));
  const renamed = (name: string) => exact.get(name) ?? folded.get(name.toLowerCase()) ?? name;

  function inValue(value: unknown, key = ""): unknown {
    if (Array.isArray(value)) return value.map((item) => inValue(item));
    if (isObject(value)) {
      if (key === "inline" && Array.isArray(value.nodes)) return inGraph({ edges: [], ...value } as never);
      return Object.fromEntries(
        Object.entries(value).map(([name, item]) => [inValue(name), inValue(item, name)]),
      );
    }
    if (typeof value !== "string") return value;
    if (key === "stepId" || key === "outputVariable") return renamed(value);
    return value.replace(STEP_IN_TEMPLATE, renamed);
  }

  function inEdge(edge: DefinitionEdge): DefinitionEdge {
    const data = inValue(edge.data) as DefinitionEdge["data"];
    if (typeof data?.condition === "string")
      data.condition = data.condition.replace(/^.+(?=\.\w+$)/, renamed);
    return patched(edge, { source: renamed(edge.source), target: renamed(edge.target), data });
  }

  function inGraph(graph: Definition): Definition {
    const inNode = (node: DefinitionNode) =>
      patched(node, {
        id: renamed(node.id),
        parentId: node.parentId && renamed(node.parentId),
        data: inValue(node.data),
      });
    return mapEdges(mapNodes(graph, inNode), inEdge);
  }

  return inGraph(copy);
}
