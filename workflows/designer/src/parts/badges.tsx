/** A status is a symbol and a word as well as a colour. */
import { isError } from "../model/problems";
import type { RunRow, Status, Step } from "../state/server";
import type { NodeTypeInfo, Problem } from "../types";
import { counted, timeTaken } from "./words";

const TONES: Record<Status, string> = {
  Pending: "waiting",
  Running: "busy",
  Paused: "paused",
  Succeeded: "good",
  Failed: "bad",
  Skipped: "off",
  Cancelled: "stopped",
};

export function StatusBadge({ status, isPartial = false }: { status: Status; isPartial?: boolean }) {
  if (status === "Succeeded" && isPartial) return <span className="badge warning">Succeeded in part</span>;
  return <span className={`badge ${TONES[status]}`}>{status}</span>;
}

export function RunBadge({ run }: { run: RunRow }) {
  return <StatusBadge status={run.status} isPartial={run.outcome === "partial"} />;
}

export function StepBadge({ step }: { step: Step }) {
  return (
    <span title={step.reason || timeTaken(step)}>
      <StatusBadge status={step.status} isPartial={step.isPartial} />
    </span>
  );
}

const MOST_IN_TOOLTIP = 5;

export function ProblemMark({ problems }: { problems: Problem[] }) {
  if (!problems.length) return null;
  const errors = problems.filter(isError).length;
  const lines = problems
    .slice(0, MOST_IN_TOOLTIP)
    .map(({ field, message }) => (field ? `${field}: ${message}` : message));
  return (
    <span className={`badge np-problem-mark ${errors ? "bad" : "warning"}`} title={lines.join("\n")}>
      {errors ? counted(errors, "error") : counted(problems.length, "warning")}
    </span>
  );
}

// It holds every icon, so that a new node type or a plug-in can name any without a new bundle.
const ICONS = new URL("icons.svg", import.meta.url).href;

/** The type is undefined if this server does not have it. */
export function TypeIcon({ type }: { type: NodeTypeInfo | undefined }) {
  return (
    <span className="np-type-icon" data-category={type?.category}>
      <svg viewBox="0 0 24 24" aria-hidden="true">
        <use href={`${ICONS}#${type?.icon ?? "box"}`} />
      </svg>
    </span>
  );
}
