import {
  Background,
  type Connection,
  type EdgeChange,
  MiniMap,
  type NodeChange,
  type OnConnectEnd,
  type OnNodesChange,
  ReactFlow,
  SelectionMode,
} from "@xyflow/react";
import {
  type DragEvent,
  type MouseEvent,
  useCallback,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";
import { bodyOf, isGroup, isStep, nodesById, STEP_SIZE } from "../model/graph";
import { settleInGroups, toggleCollapsed } from "../model/groups";
import { canConnect, connect, insertOnEdge, type Outcome, reconnect } from "../model/links";
import { GRID, type Move, moveNodes } from "../model/nodes";
import { DRAGGED_TYPE } from "../panels/Palette";
import { addStep, centred, openBody, replaceNode, select } from "../state/editing";
import { edit } from "../state/history";
import { isEditable, isTrigger, shownGraph, state, update, useDesigner } from "../state/store";
import { GroupNode, NoteNode } from "./Decorations";
import { type FlowEdge, type FlowNode, flowEdges, flowNodes, withMove } from "./elements";
import { LinkEdge } from "./LinkEdge";
import { Overlays } from "./Overlays";
import { StepNode } from "./StepNode";
import { edgeAt, reveal, showBeginning, toCanvas, view, ZOOM } from "./view";

const NODE_TYPES = { step: StepNode, note: NoteNode, frame: GroupNode };
const EDGE_TYPES = { link: LinkEdge };
const SNAP_GRID: [number, number] = [GRID, GRID];
const MULTI_SELECT_KEYS = ["Control", "Meta", "Shift"];
const NO_MOVES = new Map<string, Move>();

const pointOf = (event: { clientX: number; clientY: number }) => ({ x: event.clientX, y: event.clientY });
const outcomeOf = (handle?: string | null): Outcome => (handle === "failed" ? "failed" : "success");

function applySelection(
  kind: "nodes" | "edges",
  changes: (NodeChange<FlowNode> | EdgeChange<FlowEdge>)[],
): void {
  const selecting = changes.filter((change) => change.type === "select");
  if (!selecting.length) return;
  const ids = new Set(state.selection[kind]);
  for (const { id, selected } of selecting) selected ? ids.add(id) : ids.delete(id);
  update({ selection: { ...state.selection, [kind]: ids } });
}

/** While a drag or a resize lasts, only the canvas knows of it. The draft changes once, at its end. */
function useMoves(): [ReadonlyMap<string, Move>, OnNodesChange<FlowNode>] {
  const [moves, setMoves] = useState(NO_MOVES);
  const latest = useRef(NO_MOVES);
  const onNodesChange = useCallback<OnNodesChange<FlowNode>>((changeset) => {
    const changes = changeset.toArray();
    applySelection("nodes", changes);
    const next = new Map(latest.current);
    let [isMoving, hasEnded] = [false, false];
    for (const change of changes) {
      if (change.type === "position") {
        next.set(change.id, { ...next.get(change.id), position: change.position });
        [isMoving, hasEnded] = [true, hasEnded || change.dragging === false];
      } else if (change.type === "dimensions" && change.resizing !== undefined) {
        next.set(change.id, { ...next.get(change.id), size: change.dimensions });
        [isMoving, hasEnded] = [true, hasEnded || !change.resizing];
      }
    }
    if (!isMoving) return;
    if (hasEnded) {
      // Each press of an arrow key is a whole move.
      const subject = latest.current.size ? "" : `nudge ${[...next.keys()]}`;
      edit((graph) => settleInGroups(moveNodes(graph, next), new Set(next.keys())), subject);
    }
    latest.current = hasEnded ? NO_MOVES : next;
    setMoves(latest.current);
  }, []);
  return [moves, onNodesChange];
}

let isReconnecting = false;

/** An edge may also be dropped on a step's body, or on the empty canvas to add a step there. */
const onConnectEnd: OnConnectEnd = (event, { isValid, fromHandle, fromNode }) => {
  if (isValid || isReconnecting || fromHandle?.type !== "source" || !fromNode) return;
  const point = pointOf("changedTouches" in event ? (event.changedTouches[0] as Touch) : event);
  const under = document.elementFromPoint(point.x, point.y);
  const target = nodesById(shownGraph(state)).get(
    under?.closest(".react-flow__node")?.getAttribute("data-id") ?? "",
  );
  const outcome = outcomeOf(fromHandle.id);
  if (target && isStep(target)) {
    if (!isTrigger(state, target)) edit((graph) => connect(graph, fromNode.id, target.id, outcome));
  } else if (under?.closest(".react-flow__pane")) {
    const { x, y } = toCanvas(point);
    const insertion = { at: { x, y: y - STEP_SIZE.height / 2 }, after: { id: fromNode.id, outcome } };
    update({ dialog: { kind: "add", insertion } });
  }
};

function openMenu(event: MouseEvent | globalThis.MouseEvent): void {
  event.preventDefault();
  view.pointer = pointOf(event);
  update({ menu: pointOf(event) });
}

const HANDLERS = {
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
    if (edge) edit((graph) => insertOnEdge(graph, edge, id));
  },
  // Later than the second click of a double click, which would miss a node that had moved away.
  onNodeClick: (_: MouseEvent, { id, data }: FlowNode) =>
    isStep(data.node) &&
    setTimeout(() => state.selection.nodes.has(id) && state.selection.nodes.size === 1 && reveal(id), 300),
  onNodeDoubleClick: (_: MouseEvent, { id, data }: FlowNode) => {
    if (bodyOf(data.node)) openBody(id);
    else if (isGroup(data.node)) replaceNode(toggleCollapsed(data.node));
    else document.querySelector<HTMLElement>(".np-inspector-body :is(input, textarea)")?.focus();
  },
  onNodeContextMenu: (event: MouseEvent, { id, selected }: FlowNode) => {
    if (!selected) select([id]);
    openMenu(event);
  },
  onEdgeContextMenu: (event: MouseEvent, { id }: FlowEdge) => {
    select([], [id]);
    openMenu(event);
  },
  onSelectionContextMenu: openMenu,
  onSelectionStart: () => update({ isBoxSelecting: true }),
  onSelectionEnd: () => update({ isBoxSelecting: false }),
  onPaneContextMenu: (event: MouseEvent | globalThis.MouseEvent) => {
    select([]);
    openMenu(event);
  },
  onInit: (flow: typeof view.flow) => {
    view.flow = flow;
    showBeginning();
    const [selected] = state.selection.nodes;
    if (selected) reveal(selected);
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

const miniMapClass = (node: FlowNode) => `np-mini-${node.type}`;

export function Canvas() {
  const graph = useDesigner(shownGraph);
  const selection = useDesigner((s) => s.selection);
  const editable = useDesigner(isEditable);
  const subject = useDesigner((s) =>
    JSON.stringify([s.tab, s.scope, s.tab === "runs" && s.watched?.run.version]),
  );
  const [moves, onNodesChange] = useMoves();
  const resting = useMemo(() => flowNodes(graph, selection.nodes), [graph, selection.nodes]);
  const edges = useMemo(() => flowEdges(graph, selection.edges), [graph, selection.edges]);
  const nodes = moves.size
    ? resting.map((node) => (moves.has(node.id) ? withMove(node, moves.get(node.id) as Move) : node))
    : resting;
  useLayoutEffect(showBeginning, [subject]);

  return (
    <section className={editable ? "np-canvas is-editable" : "np-canvas"} aria-label="Canvas" tabIndex={-1}>
      <ReactFlow<FlowNode, FlowEdge>
        {...HANDLERS}
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        onNodesChange={onNodesChange}
        nodesDraggable={editable}
        nodesConnectable={editable}
        edgesReconnectable={editable}
        selectNodesOnDrag={false}
        selectionMode={SelectionMode.Full}
        multiSelectionKeyCode={MULTI_SELECT_KEYS}
        deleteKeyCode={null}
        connectOnClick={false}
        connectionRadius={32}
        nodeDragThreshold={3}
        zIndexMode="manual"
        snapToGrid
        snapGrid={SNAP_GRID}
        minZoom={ZOOM.least}
        maxZoom={ZOOM.most}
        panOnScroll
        zoomOnDoubleClick={false}
      >
        <Background gap={GRID} size={1.2} />
        {graph.nodes.length > 0 && (
          <MiniMap pannable zoomable nodeClassName={miniMapClass} width={168} height={104} />
        )}
      </ReactFlow>
      <Overlays />
    </section>
  );
}
