/** Which part of the graph the canvas shows. */
import { getViewportForBounds, type ReactFlowInstance, type Viewport } from "@xyflow/react";
import { type Box, boundsOf, boxOf, groupsAround, isCollapsed, nodesById, type Point } from "../model/graph";
import { isTrigger, shownGraph, state } from "../state/store";
import type { DefinitionNode } from "../types";

export const ZOOM = { least: 0.05, far: 0.3, legible: 0.55, comfortable: 0.75, most: 2 };
const MARGIN = 60;
const SIDE_MARGIN = 40;
const MINIMAP_GAP = 12;
// With more, an overview is worth smaller text.
const MOST_NODES_SHOWN_COMFORTABLY = 12;

type Flow = Pick<
  ReactFlowInstance,
  "getViewport" | "setViewport" | "screenToFlowPosition" | "zoomIn" | "zoomOut"
>;

/** Set by the canvas. `pointer` is on the screen, and null while it is outside the canvas. */
export const view: { flow?: Flow; pointer: Point | null } = { pointer: null };

const element = () => document.querySelector<HTMLElement>(".np-canvas");
const frame = () => element()?.getBoundingClientRect() ?? new DOMRect();
const glide = () => ({ duration: matchMedia("(prefers-reduced-motion)").matches ? 0 : 200 });

export const toCanvas = (onScreen: Point): Point => view.flow?.screenToFlowPosition(onScreen) ?? onScreen;
export const zoomIn = () => view.flow?.zoomIn(glide());
export const zoomOut = () => view.flow?.zoomOut(glide());

/** Halfway down, and this far across. */
export function placeInView(share: number): Point {
  const { x, y, width, height } = frame();
  return toCanvas({ x: x + width * share, y: y + height / 2 });
}

export const pointerOrMiddle = (): Point => (view.pointer ? toCanvas(view.pointer) : placeInView(0.5));

/** Where the minimap's corner of the canvas begins. A small canvas has none. */
function minimapCorner(): Point {
  const map = element()?.querySelector(".react-flow__minimap")?.getBoundingClientRect();
  if (!map?.width) return { x: Infinity, y: Infinity };
  return { x: map.x - frame().x - MINIMAP_GAP, y: map.y - frame().y - MINIMAP_GAP };
}

/** How far the box has to go up to be clear of that corner. */
function depthIn(corner: Point, box: Box, { x, y, zoom }: Viewport): number {
  return (box.x + box.width) * zoom + x > corner.x
    ? Math.max((box.y + box.height) * zoom + y - corner.y, 0)
    : 0;
}

function wholeGraph(leastZoom = ZOOM.least): Viewport {
  const graph = shownGraph(state);
  const shown = graph.nodes.filter((node) => !groupsAround(graph, node).some(isCollapsed));
  if (!shown.length) return { x: 0, y: 0, zoom: 1 };
  const { width, height } = frame();
  const boxes = shown.map((node) => boxOf(graph, node));
  const fit = (right: number, bottom: number) =>
    getViewportForBounds(boundsOf(boxes), width, height, leastZoom, 1, {
      top: `${MARGIN}px`,
      left: `${SIDE_MARGIN}px`,
      right: `${right}px`,
      bottom: `${bottom}px`,
    });
  const [centred, corner] = [fit(SIDE_MARGIN, MARGIN), minimapCorner()];
  if (!boxes.some((box) => depthIn(corner, box, centred))) return centred;
  const [above, beside] = [fit(SIDE_MARGIN, height - corner.y), fit(width - corner.x, MARGIN)];
  return beside.zoom > above.zoom ? beside : above;
}

export const fitAll = () => view.flow?.setViewport(wholeGraph(), glide());

/** Panned just far enough to show these nodes. */
function showing(ids: Iterable<string>, viewport: Viewport): Viewport {
  const graph = shownGraph(state);
  const nodes = [...ids].flatMap((id) => nodesById(graph).get(id) ?? []);
  if (!nodes.length) return viewport;
  const box = boundsOf(
    nodes.map((node) => boxOf(graph, groupsAround(graph, node).findLast(isCollapsed) ?? node)),
  );
  const { zoom } = viewport;
  const shift = (start: number, length: number, room: number, margin: number) => {
    if (start + length < 0 || start > room + length * 2) return (room - length) / 2 - start;
    if (length > room - 2 * margin) return 0;
    return Math.max(margin - start, 0) + Math.min(room - margin - start - length, 0);
  };
  const x = viewport.x + shift(box.x * zoom + viewport.x, box.width * zoom, frame().width, SIDE_MARGIN);
  const y = viewport.y + shift(box.y * zoom + viewport.y, box.height * zoom, frame().height, MARGIN);
  const covered = depthIn(minimapCorner(), box, { x, y, zoom });
  return { x, y: box.y * zoom + y - covered >= MARGIN ? y - covered : y, zoom };
}

/** All of the graph, or its beginning if that would be too small to read. */
function beginningAt(first: DefinitionNode): Viewport {
  const [graph, whole] = [shownGraph(state), wholeGraph()];
  const isSmall = graph.nodes.length <= MOST_NODES_SHOWN_COMFORTABLY;
  const zoom = isSmall ? ZOOM.comfortable : ZOOM.legible;
  if (whole.zoom >= zoom * (isSmall ? 0.9 : 0.8)) return whole;
  const { x, y } = boxOf(graph, first);
  if (!isSmall) return { x: MARGIN - x * zoom, y: frame().height * 0.4 - y * zoom, zoom };
  const middle = wholeGraph(zoom);
  return showing([first.id], { ...middle, x: Math.max(middle.x, SIDE_MARGIN - x * zoom) });
}

/** What is selected comes before the beginning. */
export function showBeginning(): void {
  const { nodes } = shownGraph(state);
  const first = nodes.find((node) => isTrigger(state, node) && !node.data.disabled) ?? nodes[0];
  view.flow?.setViewport(first ? showing(state.selection.nodes, beginningAt(first)) : wholeGraph());
}

/** It waits a frame, since selecting a node also opens the side panel. */
export function reveal(...ids: string[]): void {
  requestAnimationFrame(() => {
    if (!view.flow) return;
    const now = view.flow.getViewport();
    const wanted = showing(ids, now);
    if (wanted.x !== now.x || wanted.y !== now.y) view.flow.setViewport(wanted, glide());
  });
}

/** So that the arrow keys and Tab go on from the selected node. */
export function focusSelection(): void {
  requestAnimationFrame(() => {
    if (document.querySelector("dialog[open]")) return;
    (element()?.querySelector<HTMLElement>(".react-flow__node.selected") ?? element())?.focus({
      preventScroll: true,
    });
  });
}

export const focusFirstNode = () =>
  (element()?.querySelector<HTMLElement>(".react-flow__node") ?? element())?.focus({ preventScroll: true });

/** React Flow pans to a node that Tab reaches, but not to an edge. */
export function revealFocusedEdge({ target }: { target: Element }): void {
  if (!target.matches(".react-flow__edge:focus-visible")) return;
  const edge = shownGraph(state).edges.find(({ id }) => id === target.getAttribute("data-id"));
  if (edge) reveal(edge.source);
}

/** The id of an edge that passes close to this point on the screen. */
export function edgeAt({ x, y }: Point): string | undefined {
  const found = document
    .elementsFromPoint(x, y)
    .map((each) => each.closest(".react-flow__edge, [data-edge]"));
  const edge = found.find(Boolean);
  return edge?.getAttribute("data-edge") ?? edge?.getAttribute("data-id") ?? undefined;
}
