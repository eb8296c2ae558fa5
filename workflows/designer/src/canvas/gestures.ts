/** What the mouse does on the canvas. */
import type { Connection, EdgeChange, NodeChange, OnConnectEnd } from "@xyflow/react";
import type { DragEvent, KeyboardEvent, MouseEvent } from "react";
import { bodyOf, isGroup, isStep, STEP_SIZE } from "../model/graph";
import { toggleCollapsed } from "../model/groups";
import { canConnect, connect, insertOnEdge, type Outcome, reconnect } from "../model/links";
import { DRAGGED_TYPE } from "../panels/Palette";
import {
  addStep,
  centred,
  openBody,
  openPanel,
  replaceNode,
  rewire,
  select,
  selectForMenu,
} from "../state/editing";
import { edit } from "../state/history";
import { isTrigger, selectedNode, shownGraph, shownNode, state, update } from "../state/store";
import type { DefinitionNode } from "../types";
import type { FlowEdge, FlowNode } from "./elements";
import { edgeAt, reveal, showBeginning, toCanvas, view } from "./view";

const pointOf = (event: { clientX: number; clientY: number }) => ({ x: event.clientX, y: event.clientY });
const outcomeOf = (handle?: string | null): Outcome => (handle === "failed" ? "failed" : "success");

export function applySelection(
  kind: "nodes" | "edges",
  changes: (NodeChange<FlowNode> | EdgeChange<FlowEdge>)[],
): void {
  const selecting = changes.filter((change) => change.type === "select");
  if (!selecting.length) return;
  const ids = new Set(state.selection[kind]);
  for (const { id, selected } of selecting) selected ? ids.add(id) : ids.delete(id);
  update({ selection: { ...state.selection, [kind]: ids } });
}

let isReconnecting = false;

/** An edge may also be dropped on a step's body, or on the empty canvas to add a step there. */
const onConnectEnd: OnConnectEnd = (event, { isValid, fromHandle, fromNode }) => {
  if (isValid || isReconnecting || fromHandle?.type !== "source" || !fromNode) return;
  const point = pointOf("changedTouches" in event ? (event.changedTouches[0] as Touch) : event);
  const under = document.elementFromPoint(point.x, point.y);
  const target = shownNode(state, under?.closest(".react-flow__node")?.getAttribute("data-id") ?? "");
  const outcome = outcomeOf(fromHandle.id);
  if (target && isStep(target)) {
    if (!isTrigger(state, target)) edit((graph) => connect(graph, fromNode.id, target.id, outcome));
  } else if (under?.closest(".react-flow__pane")) {
    const { x, y } = toCanvas(point);
    const insertion = { at: { x, y: y - STEP_SIZE.height / 2 }, after: { id: fromNode.id, outcome } };
    // After the click that ends the drag, which would close the dialog again.
    setTimeout(() => update({ dialog: { kind: "add", insertion } }));
  }
};

function openMenu(event: MouseEvent | globalThis.MouseEvent): void {
  event.preventDefault();
  view.pointer = pointOf(event);
  update({ menu: pointOf(event) });
}

/** Ctrl+C would copy marked text instead of the steps. The canvas leaves it marked, and Shift+drag even marks some. */
const unmarkText = () => getSelection()?.removeAllRanges();

function enter(node: DefinitionNode): void {
  if (bodyOf(node)) openBody(node.id);
  else if (isGroup(node)) replaceNode(toggleCollapsed(node));
  else document.querySelector<HTMLElement>(".np-inspector-body :is(input, textarea)")?.focus();
}

const DOUBLE_CLICK_MILLISECONDS = 350;
let lastClicked: DefinitionNode | undefined;

/** The first click on a node opens the side panel, which may then lie under the second. */
function catchSecondClick(event: MouseEvent): void {
  if (event.detail !== 2) lastClicked = undefined;
  if (!lastClicked) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.type === "click") enter(lastClicked);
}

export const PANEL_HANDLERS = { onMouseDownCapture: catchSecondClick, onClickCapture: catchSecondClick };

export const HANDLERS = {
  onEdgesChange: (changes: { toArray(): EdgeChange<FlowEdge>[] }) =>
    applySelection("edges", changes.toArray()),
  isValidConnection: ({ source, target }: Connection | FlowEdge) =>
    canConnect(shownGraph(state), source, target),
  onConnect: ({ source, target, sourceHandle }: Connection) =>
    edit((graph) => connect(graph, source, target, outcomeOf(sourceHandle))),
  onConnectEnd,
  onReconnectStart: () => {
    isReconnecting = true;
  },
  onReconnectEnd: () =>
    queueMicrotask(() => {
      isReconnecting = false;
    }),
  onReconnect: ({ id }: FlowEdge, { source, target }: Connection) =>
    edit((graph) => reconnect(graph, id, source, target)),
  onNodeDragStop: (
    event: globalThis.MouseEvent | TouchEvent,
    { id, data }: FlowNode,
    dragged: FlowNode[],
  ) => {
    const isLoose = !shownGraph(state).edges.some((edge) => edge.source === id || edge.target === id);
    if (!(isLoose && dragged.length === 1 && isStep(data.node) && !isTrigger(state, data.node))) return;
    const edge = "clientX" in event && edgeAt(pointOf(event));
    if (edge) rewire((graph) => insertOnEdge(graph, edge, id));
  },
  onNodeClick: (_: MouseEvent, { id, data }: FlowNode) => {
    lastClicked = data.node;
    openPanel();
    // Not before the second click of a double click, which would miss a node that had moved away.
    setTimeout(() => {
      if (isStep(data.node) && selectedNode(state)?.id === id) reveal(id);
    }, DOUBLE_CLICK_MILLISECONDS);
  },
  onEdgeClick: openPanel,
  onKeyDownCapture: (event: KeyboardEvent) => event.key === "Enter" && openPanel(),
  onNodeDoubleClick: (_: MouseEvent, { data }: FlowNode) => enter(data.node),
  onNodeContextMenu: (event: MouseEvent, { id, selected }: FlowNode) => {
    if (!selected) selectForMenu([id]);
    openMenu(event);
  },
  onEdgeContextMenu: (event: MouseEvent, { id }: FlowEdge) => {
    selectForMenu([], [id]);
    openMenu(event);
  },
  onSelectionContextMenu: openMenu,
  onSelectionStart: () => update({ isBoxSelecting: true }),
  onSelectionEnd: () => {
    update({ isBoxSelecting: false });
    unmarkText();
    reveal(...state.selection.nodes);
  },
  onPointerDownCapture: unmarkText,
  onPaneContextMenu: (event: MouseEvent | globalThis.MouseEvent) => {
    select([]);
    openMenu(event);
  },
  onInit: (flow: typeof view.flow) => {
    view.flow = flow;
    showBeginning();
  },
  onDragOver: (event: DragEvent) => event.dataTransfer.types.includes(DRAGGED_TYPE) && event.preventDefault(),
  onDrop: (event: DragEvent) => {
    const type = state.types[event.dataTransfer.getData(DRAGGED_TYPE)];
    if (type) addStep(type, { at: centred(toCanvas(pointOf(event))), onEdge: edgeAt(pointOf(event)) });
  },
  onPointerMove: (event: MouseEvent) => {
    if (!state.menu) view.pointer = pointOf(event);
  },
  onPointerLeave: () => {
    if (!state.menu) view.pointer = null;
  },
};
