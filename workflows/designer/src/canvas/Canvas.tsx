import {
  Background,
  MiniMap,
  type OnNodesChange,
  ReactFlow,
  SelectionMode,
  type Viewport,
} from "@xyflow/react";
import { useCallback, useLayoutEffect, useMemo, useRef, useState } from "react";
import { settleInGroups } from "../model/groups";
import { GRID, type Move, moveNodes } from "../model/nodes";
import { edit } from "../state/history";
import { isEditable, shownGraph, state, useDesigner } from "../state/store";
import { GroupNode, NoteNode } from "./Decorations";
import { type FlowEdge, type FlowNode, flowEdges, flowNodes, withMove } from "./elements";
import { applySelection, HANDLERS } from "./gestures";
import { LinkEdge } from "./LinkEdge";
import { Overlays } from "./Overlays";
import { StepNode } from "./StepNode";
import { reveal, revealFocusedEdge, showBeginning, ZOOM } from "./view";

const NODE_TYPES = { step: StepNode, note: NoteNode, frame: GroupNode };
const EDGE_TYPES = { link: LinkEdge };
const SNAP_GRID: [number, number] = [GRID, GRID];
const MULTI_SELECT_KEYS = ["Control", "Meta", "Shift"];
// Above this, only what is in view is drawn, at the price that Tab no longer reaches the rest.
const MOST_NODES_DRAWN_IN_FULL = 200;
const NO_MOVES = new Map<string, Move>();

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

const miniMapClass = (node: FlowNode) => `np-mini-${node.type}`;

export function Canvas() {
  const graph = useDesigner(shownGraph);
  const selection = useDesigner((s) => s.selection);
  const editable = useDesigner(isEditable);
  const subject = useDesigner((s) =>
    JSON.stringify([s.tab, s.scope, s.tab === "runs" && s.watched?.run.version]),
  );
  const isLarge = graph.nodes.length > MOST_NODES_DRAWN_IN_FULL;
  const [isFar, setFar] = useState(false);
  const onViewportChange = useCallback(({ zoom }: Viewport) => setFar(zoom < ZOOM.far), []);
  const [moves, onNodesChange] = useMoves();
  const resting = useMemo(() => flowNodes(graph, selection.nodes), [graph, selection.nodes]);
  const edges = useMemo(() => flowEdges(graph, selection.edges), [graph, selection.edges]);
  const nodes = moves.size
    ? resting.map((node) => (moves.has(node.id) ? withMove(node, moves.get(node.id) as Move) : node))
    : resting;
  useLayoutEffect(showBeginning, [subject]);
  // The palette comes with the right to edit, and narrows the canvas.
  useLayoutEffect(() => {
    if (editable) reveal(...state.selection.nodes);
  }, [editable]);

  return (
    <section
      className={editable ? "np-canvas is-editable" : "np-canvas"}
      data-far={(isLarge && isFar) || undefined}
      aria-label="Canvas"
      tabIndex={-1}
      onFocus={revealFocusedEdge}
    >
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
        onlyRenderVisibleElements={isLarge}
        onViewportChange={onViewportChange}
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
