/** Which part of the graph the canvas shows. */
import { getViewportForBounds, type ReactFlowInstance } from "@xyflow/react";
import { boundsOf, boxOf, groupsAround, isCollapsed, nodesById, type Point } from "../model/graph";
import { isTrigger, shownGraph, state } from "../state/store";

export const ZOOM = { least: 0.05, far: 0.3, legible: 0.55, most: 2 };
const MARGIN = 60;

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

function wholeGraph() {
  const graph = shownGraph(state);
  const shown = graph.nodes.filter((node) => !groupsAround(graph, node).some(isCollapsed));
  if (!shown.length) return { x: 0, y: 0, zoom: 1 };
  const { width, height } = frame();
  const bounds = boundsOf(shown.map((node) => boxOf(graph, node)));
  return getViewportForBounds(bounds, width, height, ZOOM.least, 1, `${MARGIN}px`);
}

export const fitAll = () => view.flow?.setViewport(wholeGraph(), glide());

/** All of the graph, or its beginning if that would be too small to read. */
export function showBeginning(): void {
  const [graph, whole] = [shownGraph(state), wholeGraph()];
  const first = graph.nodes.find((node) => isTrigger(state, node) && !node.data.disabled) ?? graph.nodes[0];
  if (!first || whole.zoom >= ZOOM.legible * 0.8) {
    view.flow?.setViewport(whole);
    return;
  }
  const [{ x, y }, zoom] = [boxOf(graph, first), ZOOM.legible];
  view.flow?.setViewport({ x: MARGIN - x * zoom, y: frame().height * 0.4 - y * zoom, zoom });
}

/** Pans just far enough. It waits a frame, since selecting a node also opens the side panel. */
export function reveal(...ids: string[]): void {
  requestAnimationFrame(() => {
    const graph = shownGraph(state);
    const nodes = ids.flatMap((id) => nodesById(graph).get(id) ?? []);
    if (!nodes.length || !view.flow) return;
    const box = boundsOf(
      nodes.map((node) => boxOf(graph, groupsAround(graph, node).findLast(isCollapsed) ?? node)),
    );
    const { x, y, zoom } = view.flow.getViewport();
    const shift = (start: number, length: number, room: number) => {
      if (start + length < 0 || start > room + length * 2) return (room - length) / 2 - start;
      if (length > room - 2 * MARGIN) return 0;
      return Math.max(MARGIN - start, 0) + Math.min(room - MARGIN - start - length, 0);
    };
    const right = shift(box.x * zoom + x, box.width * zoom, frame().width);
    const down = shift(box.y * zoom + y, box.height * zoom, frame().height);
    if (right || down) view.flow.setViewport({ x: x + right, y: y + down, zoom }, glide());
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
