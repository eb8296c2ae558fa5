import { EdgeLabelRenderer, type EdgeProps } from "@xyflow/react";
import { Plus, Trash2 } from "lucide-react";
import { memo, useState } from "react";
import { STEP_SIZE, textOf } from "../model/graph";
import { describeCondition } from "../model/links";
import { ProblemMark } from "../parts/badges";
import { IconButton } from "../parts/buttons";
import { removeFromGraph } from "../state/editing";
import {
  isEditable,
  isTrigger,
  problemsOf,
  type State,
  shownNode,
  shownRun,
  update,
  useDesigner,
} from "../state/store";
import { edgePath } from "./edgePath";
import type { FlowEdge } from "./elements";

type Facts = NonNullable<FlowEdge["data"]>;

/** A run does not record its edges, so this says only what follows from its steps. */
function fateOf(s: State, { edge, meaning, isOnlyWayIn }: Facts): "taken" | "passed" | undefined {
  const [source, target] = [edge.source, edge.target].map((id) => shownRun(s)?.steps.get(id));
  if (!source || !target || edge.data?.disabled) return undefined;
  const opposite = { success: "Failed", failed: "Succeeded", always: "", condition: "" }[meaning];
  if (["Skipped", "Cancelled", opposite].includes(source.status) || target.status === "Skipped")
    return "passed";
  return source.completedAt && (meaning !== "condition" || isOnlyWayIn) ? "taken" : undefined;
}

function captionOf(s: State, { edge, meaning }: Facts): string {
  const label = textOf(edge.data?.label);
  if (edge.data?.disabled) return "disabled";
  if (label || meaning === "success") return label;
  if (meaning === "condition") return describeCondition(edge);
  if (meaning === "failed") return "on failure";
  const source = shownNode(s, edge.source);
  return source && isTrigger(s, source) ? "" : "always";
}

export const LinkEdge = memo(function LinkEdge(props: EdgeProps<FlowEdge>) {
  const { id, selected } = props;
  const facts = props.data as Facts;
  const [isHovered, setHovered] = useState(false);
  const fate = useDesigner((s) => fateOf(s, facts));
  const caption = useDesigner((s) => captionOf(s, facts));
  const problems = useDesigner((s) => problemsOf(s, "edge", id));
  const hasTools = useDesigner((s) => isHovered && isEditable(s));
  const { line, arrow, middle } = edgePath(props);
  const look = { "data-meaning": facts.meaning, "data-fate": fate, "data-selected": selected || undefined };

  return (
    <g
      className="np-link"
      {...look}
      data-disabled={facts.edge.data?.disabled || undefined}
      onPointerEnter={(event) => setHovered(!event.buttons)}
      onPointerLeave={() => setHovered(false)}
    >
      <path className="np-link-reach" d={line} />
      <path className="np-link-line" d={line} />
      <path className="np-link-arrow" d={arrow} />
      {(caption || problems.length > 0 || hasTools) && (
        <EdgeLabelRenderer>
          <div
            className="np-link-label nopan"
            {...look}
            data-edge={id}
            data-back={props.sourceX - props.targetX > STEP_SIZE.width || undefined}
            style={{ transform: `translate(-50%, -50%) translate(${middle.x}px, ${middle.y}px)` }}
          >
            {caption && (
              <span className="np-link-caption" title={caption}>
                {caption}
              </span>
            )}
            <ProblemMark problems={problems} />
            {hasTools && (
              <span className="np-link-tools">
                <IconButton
                  icon={Plus}
                  label="Insert a step"
                  onClick={() => update({ dialog: { kind: "add", insertion: { onEdge: id } } })}
                />
                <IconButton
                  icon={Trash2}
                  label="Delete the edge"
                  onClick={() => removeFromGraph({ nodes: new Set(), edges: new Set([id]) })}
                />
              </span>
            )}
          </div>
        </EdgeLabelRenderer>
      )}
    </g>
  );
});
