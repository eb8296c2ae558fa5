import { Handle, type NodeProps, Position } from "@xyflow/react";
import { Plus } from "lucide-react";
import { Fragment, memo } from "react";
import { bodyOf, cached, isStep, labelOf, textOf, typeOf } from "../model/graph";
import { handledSteps, type Outcome } from "../model/links";
import { ProblemMark, StepBadge, TypeIcon } from "../parts/badges";
import { counted } from "../parts/words";
import { openBody } from "../state/editing";
import { isTrigger, problemsOf, shownGraph, shownRun, update, useDesigner } from "../state/store";
import type { Definition } from "../types";
import type { FlowNode } from "./elements";

const sourcesOf = cached((graph: Definition) => new Set(graph.edges.map((edge) => edge.source)));

const LONGEST_WHOLE_WORD = 14;

/** A name such as `serviceManagement` or `read_all_orders` wraps between its words. */
function breakable(label: string) {
  if (label.split(" ").every((word) => word.length <= LONGEST_WHOLE_WORD)) return label;
  return [...label.matchAll(/.+?(?:[a-z](?=[A-Z])|[_./\\]|$)|./gs)].map((part) => (
    <Fragment key={part.index}>
      {part[0]}
      <wbr />
    </Fragment>
  ));
}

export const StepNode = memo(function StepNode({ id, data: { node }, isConnectable }: NodeProps<FlowNode>) {
  const type = useDesigner((s) => s.types[typeOf(node)]);
  const starts = useDesigner((s) => isTrigger(s, node));
  const step = useDesigner((s) => shownRun(s)?.steps.get(id));
  const problems = useDesigner((s) => problemsOf(s, "node", id));
  const isLast = useDesigner((s) => !sourcesOf(shownGraph(s)).has(id));
  const isHandled = useDesigner((s) => handledSteps(shownGraph(s)).has(id));
  const body = bodyOf(node);
  const { disabled, breakpoint, breakpointCondition } = node.data;
  const kind = type?.title ?? typeOf(node);
  const alias = textOf(node.data.outputVariable);

  const exit = (outcome: Outcome, title: string) => (
    <Handle
      type="source"
      position={Position.Right}
      id={outcome}
      isConnectable={isConnectable}
      title={title}
    />
  );
  return (
    <div
      className="np-step"
      data-trigger={starts || undefined}
      data-handled={isHandled || undefined}
      data-status={step?.status}
      data-disabled={disabled || undefined}
    >
      <Handle type="target" position={Position.Left} isConnectable={isConnectable && !starts} />
      <TypeIcon type={type} />
      <div className="np-step-text">
        <strong title={labelOf(node)}>{breakable(labelOf(node))}</strong>
        <span>{disabled ? "Disabled" : kind === labelOf(node) ? alias || id : kind}</span>
      </div>
      {exit("success", "Drag to what runs next")}
      {exit("failed", "Drag to what runs if this fails")}
      {breakpoint === true && (
        <span className="np-breakpoint">{breakpointCondition ? "Break if" : "Break"}</span>
      )}
      <span className="np-step-marks">
        <ProblemMark problems={problems} />
        {step && <StepBadge step={step} />}
      </span>
      {body && (
        <button
          type="button"
          className="np-step-body nodrag"
          onClick={(event) => {
            event.stopPropagation();
            openBody(id);
          }}
        >
          Open body · {counted(body.nodes.filter(isStep).length, "step")}
        </button>
      )}
      {isConnectable && isLast && (
        <button
          type="button"
          className="np-step-add nodrag"
          tabIndex={-1}
          title="Add the next step"
          onClick={(event) => {
            event.stopPropagation();
            update({ dialog: { kind: "add", insertion: { after: { id, outcome: "success" } } } });
          }}
        >
          <Plus size={14} />
        </button>
      )}
    </div>
  );
}, haveSameLook);

/** React Flow also passes the position, which changes with every frame of a drag. */
function haveSameLook(a: NodeProps<FlowNode>, b: NodeProps<FlowNode>): boolean {
  return a.data === b.data && a.isConnectable === b.isConnectable;
}
