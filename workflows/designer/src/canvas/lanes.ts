/** Where an edge that leads back crosses from right to left, so that it passes between the steps. */
import { type Box, boxOf, cached, groupsAround, isCollapsed, isStep } from "../model/graph";
import type { Definition } from "../types";

/** How far such an edge runs on beyond its ends before it turns. */
export const OVERSHOOT = 28;
const CLEARANCE = { least: 12, usual: 32 };

const obstaclesFromTheTop = cached((graph: Definition) =>
  graph.nodes
    .filter((node) => (isStep(node) || isCollapsed(node)) && !groupsAround(graph, node).some(isCollapsed))
    .map((node) => boxOf(graph, node))
    .sort((a, b) => a.y - b.y),
);

/**
 * The free height that is nearest to halfway, measured from the target's middle so that it follows a drag.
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
