/** The line of an edge. An imported one may name the sides that it joins, and two points that bend it. */
import { type EdgeProps, getBezierPath, getSmoothStepPath, Position } from "@xyflow/react";
import {
  type Box,
  boxOf,
  cached,
  groupsAround,
  isCollapsed,
  isStep,
  type Point,
  STEP_SIZE,
} from "../model/graph";
import { isObject } from "../model/json";
import type { Definition } from "../types";
import type { FlowEdge } from "./elements";

// React Flow measures to a handle's outer side.
const HANDLE_RADIUS = 6;
const OUTWARDS: Record<Position, Point> = {
  left: { x: -1, y: 0 },
  right: { x: 1, y: 0 },
  top: { x: 0, y: -1 },
  bottom: { x: 0, y: 1 },
};

/** Steps have one size, so the place of the usual handle gives that of any other side. */
function end(handle: Point, usual: Position, written: unknown): [Point, Position] {
  const side = Object.values(Position).find((each) => each === written) ?? usual;
  if (side === usual) return [handle, side];
  const [halfWidth, halfHeight] = [STEP_SIZE.width / 2, STEP_SIZE.height / 2];
  const middle = handle.x - OUTWARDS[usual].x * (halfWidth + HANDLE_RADIUS);
  return [{ x: middle + OUTWARDS[side].x * halfWidth, y: handle.y + OUTWARDS[side].y * halfHeight }, side];
}

export function edgePath(props: EdgeProps<FlowEdge>): { line: string; arrow: string; middle: Point } {
  const stored = props.data?.isDirect ? props.data.edge : undefined;
  const [from, sourcePosition] = end(
    { x: props.sourceX, y: props.sourceY },
    Position.Right,
    stored?.sourceHandle,
  );
  const [to, targetPosition] = end(
    { x: props.targetX, y: props.targetY },
    Position.Left,
    stored?.targetHandle,
  );
  const out = OUTWARDS[targetPosition];
  const arrow = `M${to.x},${to.y}l${8 * out.x + 5 * out.y},${8 * out.y + 5 * out.x}l${-10 * out.y},${-10 * out.x}z`;

  const bend = stored?.data?.controlPoints;
  const [x1 = NaN, y1 = NaN, x2 = NaN, y2 = NaN] = isObject(bend)
    ? [bend.cp1x, bend.cp1y, bend.cp2x, bend.cp2y].map(Number)
    : [];
  if (Number.isFinite(x1 + y1 + x2 + y2)) {
    const middle = { x: (from.x + 3 * (x1 + x2) + to.x) / 8, y: (from.y + 3 * (y1 + y2) + to.y) / 8 };
    return { line: `M${from.x},${from.y}C${x1},${y1} ${x2},${y2} ${to.x},${to.y}`, arrow, middle };
  }
  const ends = {
    sourceX: from.x,
    sourceY: from.y,
    sourcePosition,
    targetX: to.x + 6 * out.x,
    targetY: to.y + 6 * out.y,
    targetPosition,
  };
  const leadsBack = sourcePosition === Position.Right && to.x < from.x;
  const lane = props.data?.lane;
  const centerY = lane === undefined ? undefined : props.targetY + lane;
  const [line, x, y] = leadsBack
    ? getSmoothStepPath({ ...ends, borderRadius: 14, offset: OVERSHOOT, centerY })
    : getBezierPath(ends);
  return { line, arrow, middle: { x, y } };
}

/** How far an edge that leads back runs on beyond its ends before it turns. */
const OVERSHOOT = 28;
const CLEARANCE = { least: 12, usual: 32 };

const obstaclesFromTheTop = cached((graph: Definition) =>
  graph.nodes
    .filter((node) => (isStep(node) || isCollapsed(node)) && !groupsAround(graph, node).some(isCollapsed))
    .map((node) => boxOf(graph, node))
    .sort((a, b) => a.y - b.y),
);

/**
 * Where an edge that leads back crosses from right to left, so that it passes between the steps:
 * the free height that is nearest to halfway, measured from the target's middle so that it follows a drag.
 * Undefined for an edge that leads forward. It looks at every step, so it must not run for each frame.
 */
export function laneOf(graph: Definition, source: Box, target: Box): number | undefined {
  const [left, right] = [target.x - OVERSHOOT, source.x + source.width + OVERSHOOT];
  if (right - left <= OVERSHOOT) return undefined;
  const arrival = target.y + target.height / 2;
  const halfway = (source.y + source.height / 2 + arrival) / 2;
  let [best, top] = [Infinity, -Infinity];
  const considerGapDownTo = (bottom: number) => {
    const clearance = Math.min((bottom - top) / 2, CLEARANCE.usual);
    const lane = Math.min(Math.max(halfway, top + clearance), bottom - clearance);
    if (clearance >= CLEARANCE.least && Math.abs(lane - halfway) <= Math.abs(best - halfway)) best = lane;
  };
  for (const box of obstaclesFromTheTop(graph)) {
    if (box.x >= right || box.x + box.width <= left) continue;
    considerGapDownTo(box.y);
    top = Math.max(top, box.y + box.height);
  }
  considerGapDownTo(Infinity);
  return best - arrival;
}
