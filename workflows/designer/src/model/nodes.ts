/** Making, moving and removing nodes. */

import type { Definition, DefinitionEdge, DefinitionNode, JsonObject, NodeTypeInfo } from "../types";
import {
  type Box,
  boxOf,
  freeName,
  isStep,
  labelOf,
  mapEdges,
  mapNodes,
  nodesById,
  type Point,
  positionOf,
  reachableFrom,
  type Size,
  STEP_SIZE,
  withData,
} from "./graph";
import { isObject } from "./json";
import { followFailureEdges } from "./links";

export const GRID = 20;
export const STEP_PITCH: Point = { x: 320, y: 120 };

export interface Selection {
  nodes: ReadonlySet<string>;
  edges: ReadonlySet<string>;
}

export function snapped({ x, y }: Point): Point {
  return { x: Math.round(x / GRID) * GRID, y: Math.round(y / GRID) * GRID };
}

export function newStep(
  graph: Definition,
  names: Set<string>,
  type: NodeTypeInfo,
  at: Point,
): DefinitionNode {
  const labels = new Set(graph.nodes.map((node) => labelOf(node).toLowerCase()));
  const config: JsonObject = type.type === "forEach" ? { inline: { nodes: [], edges: [] } } : {};
  return {
    id: freeName(type.type.replace(/[^\w-]/g, "_"), names),
    type: "activity",
    position: snapped(at),
    data: { label: freeName(type.title, labels, " "), activityType: type.type, config },
  };
}

export function newNote(names: Set<string>, at: Point): DefinitionNode {
  return {
    id: freeName("note", names),
    type: "stickyNote",
    position: snapped(at),
    style: { width: 240, height: 160 },
    data: { label: "Note", activityType: "note", disabled: true, text: "" },
  };
}

/** The first place at or below `wanted` where a step covers no other. */
export function freePlace(graph: Definition, wanted: Point): Point {
  const boxes = graph.nodes.filter(isStep).map((node) => boxOf(graph, node));
  const place = snapped(wanted);
  const covers = (box: Box) =>
    Math.abs(box.x - place.x) < STEP_SIZE.width + GRID && Math.abs(box.y - place.y) < STEP_SIZE.height + GRID;
  while (boxes.some(covers)) place.y += STEP_PITCH.y;
  return place;
}

export interface Move {
  position?: Point;
  size?: Size;
}

export function moveNodes(graph: Definition, moves: ReadonlyMap<string, Move>): Definition {
  const moved = mapNodes(graph, (node) => {
    const { position, size } = moves.get(node.id) ?? {};
    if (!position && !size) return node;
    return {
      ...node,
      ...(position && { position: { ...node.position, ...position } }),
      ...(size && { style: { ...(isObject(node.style) && node.style), ...size } }),
    };
  });
  return mapEdges(moved, (edge) => carryControlPoints(edge, graph, moved));
}

/** An imported edge may be bent by two points on the canvas. Each follows its end of the edge. */
export function carryControlPoints(
  edge: DefinitionEdge,
  before: Definition,
  after: Definition,
): DefinitionEdge {
  const points = edge.data?.controlPoints;
  if (!isObject(points)) return edge;
  const carried = { ...points };
  for (const [index, id] of [edge.source, edge.target].entries()) {
    const [was, is] = [nodesById(before).get(id), nodesById(after).get(id)];
    if (!was || !is) continue;
    for (const axis of ["x", "y"] as const) {
      const [key, shift] = [`cp${index + 1}${axis}`, boxOf(after, is)[axis] - boxOf(before, was)[axis]];
      if (shift) carried[key] = Number(points[key]) + shift;
    }
  }
  return withData(edge, { controlPoints: carried });
}

/** Moves a step and all that follow it one column to the right. */
export function makeRoomAt(graph: Definition, id: string): Definition {
  const following = reachableFrom(graph, id);
  const moves = new Map<string, Move>();
  for (const node of graph.nodes.filter((each) => each.position && following.has(each.id))) {
    const { x, y } = positionOf(node);
    moves.set(node.id, { position: { x: x + STEP_PITCH.x, y } });
  }
  return moveNodes(graph, moves);
}

/** Sets the flag on all that is selected, or clears it if all have it. */
export function toggle(graph: Definition, selection: Selection, flag: "disabled" | "breakpoint"): Definition {
  const steps = graph.nodes.filter((node) => isStep(node) && selection.nodes.has(node.id));
  // A box drawn around steps also selects their edges, which is not what is meant then.
  const edges =
    steps.length || flag !== "disabled" ? [] : graph.edges.filter(({ id }) => selection.edges.has(id));
  const change = {
    [flag]: [...steps, ...edges].every((each) => each.data?.[flag] === true) ? undefined : true,
  };
  const changed = mapNodes(graph, (node) => (steps.includes(node) ? withData(node, change) : node));
  return followFailureEdges(
    graph,
    mapEdges(changed, (edge) => (edges.includes(edge) ? withData(edge, change) : edge)),
  );
}
