/** Arranging nodes from left to right. */
import { Graph, layout } from "@dagrejs/dagre";
import type { Definition, DefinitionEdge, DefinitionNode } from "../types";
import {
  asGraph,
  type Box,
  bodyOf,
  boundsOf,
  boxOf,
  groupsAround,
  hasPosition,
  isCollapsed,
  isGroup,
  isStep,
  kindOf,
  mapEdges,
  mapNodes,
  nodesById,
  patched,
  positionOf,
  type Size,
  STEP_SIZE,
  sizeOf,
  withBody,
  withData,
} from "./graph";
import { GROUP_PADDING } from "./groups";
import { isObject, parseJson } from "./json";
import { meaningOf } from "./links";
import { GRID, type Move, moveNodes, STEP_PITCH } from "./nodes";

// Past this, dagre takes many seconds, and its recursion can overflow the stack.
const MOST_NODES_FOR_DAGRE = 400;
const GAP = { x: STEP_PITCH.x - STEP_SIZE.width + 2 * GRID, y: STEP_PITCH.y - STEP_SIZE.height };

type Links = [string, string][];

export function tidy(graph: Definition): Definition {
  const moves = new Map<string, Move>();
  const expandedSizes = new Map<string, Size>();
  const membersOf = Map.groupBy(graph.nodes, (node) => groupsAround(graph, node)[0]);

  /** Places the members, and returns the size of a group around them. */
  function arrange(group: DefinitionNode | undefined): Size {
    const members = membersOf.get(group) ?? [];
    const sizes = new Map(members.map((node) => [node.id, sizeOf(node)]));
    for (const inner of members.filter((node) => isGroup(node) && membersOf.has(node))) {
      (isCollapsed(inner) ? expandedSizes : sizes).set(inner.id, arrange(inner));
    }
    const notes = members.filter((node) => kindOf(node) === "note");
    const others = new Map([...sizes].filter(([id]) => !notes.some((note) => note.id === id)));
    const links = linksAmong(graph, others);
    const boxes = others.size > MOST_NODES_FOR_DAGRE ? inColumns(others, links) : byDagre(others, links);
    let x = 0;
    for (const note of notes) {
      const size = sizeOf(note);
      boxes.set(note.id, { x, y: -size.height - GAP.y, ...size });
      x += size.width + GRID;
    }
    const bounds = boundsOf([...boxes.values()]);
    const { side, top } = GROUP_PADDING;
    for (const node of members) {
      const { x, y, width, height } = boxes.get(node.id) as Box;
      const position = { x: onGrid(x - bounds.x + side), y: onGrid(y - bounds.y + top) };
      moves.set(node.id, { position, size: isGroup(node) ? { width, height } : undefined });
    }
    return { width: onGrid(bounds.width + 2 * side), height: onGrid(bounds.height + top + side) };
  }

  arrange(undefined);
  const placed = mapNodes(moveNodes(graph, moves), (node) =>
    expandedSizes.has(node.id) ? withData(node, { expandedSize: expandedSizes.get(node.id) }) : node,
  );
  // Bends and sides were chosen for the old places.
  return mapEdges(placed, (edge) => {
    const straight = patched(edge, { sourceHandle: undefined, targetHandle: undefined });
    return edge.data?.controlPoints ? withData(straight, { controlPoints: undefined }) : straight;
  });
}

const onGrid = (length: number) => Math.round(length / GRID) * GRID;

/** Failure edges come last, as their dot is the lower one. An edge to a member of a group counts as one to that group. */
function linksAmong(graph: Definition, sizes: Map<string, Size>): Links {
  const standIn = (id: string) => {
    const node = nodesById(graph).get(id);
    return node && [node, ...groupsAround(graph, node)].find((each) => sizes.has(each.id))?.id;
  };
  const rank = (edge: DefinitionEdge) =>
    Number(meaningOf(edge, nodesById(graph).get(edge.source)) === "failed");
  const edges = graph.edges.toSorted((one, other) => rank(one) - rank(other));
  return edges.flatMap((edge): Links => {
    const [source, target] = [standIn(edge.source), standIn(edge.target)];
    return source && target && source !== target ? [[source, target]] : [];
  });
}

function byDagre(sizes: Map<string, Size>, links: Links): Map<string, Box> {
  // dagre keeps its nodes in plain objects, where an id such as "constructor" is taken.
  const key = (id: string) => `n${id}`;
  const graph = new Graph().setGraph({ rankdir: "LR", ranksep: GAP.x, nodesep: GAP.y });
  for (const [id, size] of sizes) graph.setNode(key(id), { ...size });
  // Where nothing else decides, dagre puts the branch that it was given last on top.
  for (const [source, target] of links.toReversed()) graph.setEdge(key(source), key(target), {});
  layout(graph);
  return new Map(
    [...sizes].map(([id, size]) => {
      const middle = graph.node(key(id));
      return [id, { x: middle.x - size.width / 2, y: middle.y - size.height / 2, ...size }];
    }),
  );
}

/** Each node goes in the column after its last source. Those on a cycle share the last column. */
function inColumns(sizes: Map<string, Size>, links: Links): Map<string, Box> {
  const outgoing = Map.groupBy(links, ([source]) => source);
  const waiting = new Map(
    [...Map.groupBy(links, ([, target]) => target)].map(([id, all]) => [id, all.length]),
  );
  const boxes = new Map<string, Box>();
  let column = [...sizes.keys()].filter((id) => !waiting.has(id));
  for (let x = 0; boxes.size < sizes.size; ) {
    if (!column.length) column = [...sizes.keys()].filter((id) => !boxes.has(id));
    const next: string[] = [];
    let [y, width] = [0, 0];
    for (const id of column) {
      const size = sizes.get(id) as Size;
      boxes.set(id, { x, y, ...size });
      [y, width] = [y + size.height + GAP.y, Math.max(width, size.width)];
      for (const [, target] of outgoing.get(id) ?? []) {
        waiting.set(target, (waiting.get(target) ?? 0) - 1);
        if (!waiting.get(target)) next.push(target);
      }
    }
    [column, x] = [next, x + width + GAP.x];
  }
  return boxes;
}

/** Gives a place to the nodes of a hand-written file. What has one stays as it is. */
function withPositions(graph: Definition): Definition {
  const whole = mapNodes(graph, (node) => {
    const body = bodyOf(node);
    return body ? withBody(node, withPositions(body)) : node;
  });
  const placed = whole.nodes.filter(hasPosition);
  const isPiledUp =
    placed.filter(isStep).length > 1 &&
    placed.every((node) => !positionOf(node).x && !positionOf(node).y && !node.parentId);
  if (placed.length === whole.nodes.length && !isPiledUp) return whole;
  const tidied = nodesById(tidy(whole));
  const keeps = (node: DefinitionNode) => hasPosition(node) && !isPiledUp;
  const bottoms = whole.nodes.filter(keeps).map((node) => boxOf(whole, node).y + sizeOf(node).height);
  const below = onGrid(Math.max(0, ...bottoms));
  return mapNodes(whole, (node) => {
    const moved = tidied.get(node.id);
    if (keeps(node) || !moved?.position) return node;
    const position = positionOf(moved);
    return { ...node, position: { x: position.x, y: position.y + (node.parentId ? 0 : below) } };
  });
}

/** With a place for every node. Null if the text holds no graph. */
export function readDefinition(text: string): Definition | null {
  try {
    const value = parseJson(text);
    const graph = isObject(value) ? asGraph(value) : null;
    return graph && withPositions(graph);
  } catch {
    return null;
  }
}
