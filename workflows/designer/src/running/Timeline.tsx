/** When each step ran. A bar is placed by CSS from two variables, so a poll redraws only the rows that changed. */
import { type CSSProperties, memo } from "react";
import { labelAt } from "../model/graph";
import { StepBadge } from "../parts/badges";
import { useAnswer } from "../parts/fetching";
import { timeTaken } from "../parts/words";
import { goTo, openScope } from "../state/editing";
import type { Step, TextPage } from "../state/server";
import { state, useDesigner } from "../state/store";
import { PagedText } from "./PagedText";

const Row = memo(function Row({ step, label, began }: { step: Step; label: string; began: number }) {
  const isSelected = useDesigner((s) => s.selection.nodes.has(step.nodeId));
  const since = (time: string | null) => (time ? Date.parse(time) - began : "var(--span)");
  const show = () => {
    openScope(state.watched?.run.scope ?? []);
    goTo(step.nodeId);
  };
  return (
    <button type="button" className="np-moment" aria-current={isSelected} onClick={show}>
      <strong>{label}</strong>
      <StepBadge step={step} />
      {step.startedAt && step.status !== "Skipped" ? (
        <span className="np-track">
          <span
            data-status={step.status}
            style={{ "--from": since(step.startedAt), "--to": since(step.completedAt) } as CSSProperties}
          />
        </span>
      ) : (
        <span className="np-quiet np-reason">{step.reason}</span>
      )}
      {step.status !== "Skipped" && <span className="np-quiet">{timeTaken(step)}</span>}
    </button>
  );
});

function RunText({
  id,
  name,
  title,
  revision,
}: {
  id: string;
  name: string;
  title: string;
  revision?: string;
}) {
  const path = `/api/designer/runs/${id}/text?name=${name}`;
  const { answer } = useAnswer<TextPage>(path, revision);
  return answer && <PagedText title={title} first={answer} path={path} isTable />;
}

const startOf = (step: Step) =>
  step.startedAt && step.status !== "Skipped" ? Date.parse(step.startedAt) : Number.MAX_SAFE_INTEGER;

export function Timeline() {
  const watched = useDesigner((s) => s.watched);
  if (!watched) return null;
  const { run, definition, now } = watched;
  const labelOf = (step: Step) => labelAt(definition, run.scope ?? [], step.nodeId);
  const steps = [...watched.steps.values()].sort(
    (a, b) => startOf(a) - startOf(b) || a.position - b.position,
  );
  const began = Date.parse(run.startedAt);
  const span = Math.max((run.completedAt ? Date.parse(run.completedAt) : now) - began, 1);
  return (
    <div className="np-timeline np-scrolling" style={{ "--span": span } as CSSProperties}>
      {run.errorMessage && <p className="np-message bad">{run.errorMessage}</p>}
      {steps.map((step) => (
        <Row key={step.nodeId} step={step} label={labelOf(step)} began={began} />
      ))}
      {!steps.length && <p className="np-nothing">No step has started.</p>}
      <div className="np-run-texts" key={run.id}>
        <RunText id={run.id} name="inputs" title="Parameters" />
        <RunText id={run.id} name="returned" title="Returned" revision={run.status} />
      </div>
    </div>
  );
}
