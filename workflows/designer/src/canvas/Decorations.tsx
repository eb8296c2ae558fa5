/** Sticky notes and groups, which never run. */
import { Handle, type NodeProps, NodeResizer, Position, useUpdateNodeInternals } from "@xyflow/react";
import { ChevronDown, ChevronRight } from "lucide-react";
import { type CSSProperties, useEffect } from "react";
import { groupsAround, isCollapsed, isStep, labelOf, textOf } from "../model/graph";
import { toggleCollapsed } from "../model/groups";
import { isError } from "../model/problems";
import { StatusBadge } from "../parts/badges";
import { counted } from "../parts/words";
import { replaceNode } from "../state/editing";
import { problemsOf, type State, shownGraph, shownRun, useDesigner } from "../state/store";
import type { DefinitionNode } from "../types";
import type { FlowNode } from "./elements";

export const COLOURS: Record<string, string> = {
  amber: "#e5a910",
  green: "#2fa566",
  blue: "#3b82f6",
  purple: "#9061f0",
  rose: "#e5547a",
  slate: "#7c8aa0",
};

function tintOf(node: DefinitionNode): CSSProperties {
  const written = textOf(node.data.color);
  const colour = Object.hasOwn(COLOURS, written)
    ? COLOURS[written]
    : CSS.supports("color", written) && written;
  return (colour ? { "--tint": colour } : {}) as CSSProperties;
}

export function NoteNode({ data: { node }, selected, draggable }: NodeProps<FlowNode>) {
  const text = textOf(node.data.text);
  return (
    <>
      <div className="np-note" style={{ ...tintOf(node), fontSize: Number(node.data.fontSize) || undefined }}>
        {text || <span className="np-quiet">An empty note</span>}
      </div>
      <NodeResizer isVisible={selected && draggable} minWidth={100} minHeight={60} />
    </>
  );
}

function stepsIn(s: State, id: string): DefinitionNode[] {
  const graph = shownGraph(s);
  return graph.nodes.filter(
    (node) => isStep(node) && groupsAround(graph, node).some((group) => group.id === id),
  );
}

/** What a collapsed group would otherwise hide. */
function Contents({ id }: { id: string }) {
  const count = useDesigner((s) => stepsIn(s, id).length);
  const hasErrors = useDesigner((s) =>
    stepsIn(s, id).some((node) => problemsOf(s, "node", node.id).some(isError)),
  );
  const status = useDesigner((s) => {
    const statuses = stepsIn(s, id).map((node) => shownRun(s)?.steps.get(node.id)?.status);
    return (["Paused", "Failed", "Running", "Succeeded"] as const).find((each) => statuses.includes(each));
  });
  return (
    <>
      <span className="np-quiet">{counted(count, "step")}</span>
      <span className="np-step-marks">
        {hasErrors && <span className="badge bad">Errors</span>}
        {status && <StatusBadge status={status} />}
      </span>
      <Handle type="target" position={Position.Left} isConnectable={false} />
      <Handle type="source" position={Position.Right} id="success" isConnectable={false} />
    </>
  );
}

export function GroupNode({ id, data: { node }, selected, draggable }: NodeProps<FlowNode>) {
  const collapsed = isCollapsed(node);
  const findHandles = useUpdateNodeInternals();
  useEffect(() => {
    if (collapsed) findHandles(id);
  }, [collapsed, findHandles, id]);
  return (
    <>
      <div className={collapsed ? "np-group is-collapsed" : "np-group"} style={tintOf(node)}>
        <header>
          {draggable && (
            <button
              type="button"
              className="np-icon-button nodrag"
              aria-label={collapsed ? "Expand" : "Collapse"}
              onClick={() => replaceNode(toggleCollapsed(node))}
            >
              {collapsed ? <ChevronRight size={16} /> : <ChevronDown size={16} />}
            </button>
          )}
          <strong>{labelOf(node)}</strong>
        </header>
        {collapsed && <Contents id={id} />}
      </div>
      <NodeResizer isVisible={selected && draggable && !collapsed} minWidth={240} minHeight={120} />
    </>
  );
}
