/** The watched run in one line. */

import { ExternalLink, X } from "lucide-react";
import type { MouseEvent, ReactNode } from "react";
import { RunBadge } from "../parts/badges";
import { Button, IconButton } from "../parts/buttons";
import { timeTaken } from "../parts/words";
import { goTo, openScope } from "../state/editing";
import { cancel, closeRun, openRun, runAddress } from "../state/runs";
import { isLive, page, runPage } from "../state/server";
import { useDesigner } from "../state/store";

/** A run of this workflow opens in place. */
export function RunLink({
  id,
  workflowId = page.workflowId,
  children,
}: {
  id: string;
  workflowId?: string;
  children: ReactNode;
}) {
  const openInPlace = (event: MouseEvent) => {
    if (workflowId !== page.workflowId || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openRun(id);
  };
  return (
    <a href={runAddress(id, workflowId)} onClick={openInPlace}>
      {children}
    </a>
  );
}

export function RunStrip() {
  const watched = useDesigner((s) => s.watched);
  const isEditor = useDesigner((s) => s.tab === "editor");
  const isOutdated = useDesigner((s) => isEditor && s.watched?.definition !== s.draft.definition);
  const canRun = useDesigner((s) => s.workflow.capabilities.canRun);
  const showsTimeline = useDesigner((s) => s.drawer === "timeline");
  if (!watched) return null;
  const { run, steps } = watched;
  const notable = (["Paused", "Failed"] as const)
    .map((status) => [...steps.values()].find((step) => step.status === status))
    .find(Boolean);
  const showNotable = () => {
    openScope(run.scope ?? []);
    if (notable) goTo(notable.nodeId);
  };
  return (
    <div className="np-run-strip">
      <span role="status">
        <RunBadge run={run} />
      </span>
      <span className="np-run-words np-quiet">
        {run.lacksWorker ? (
          <strong className="np-alarm">No worker is running. Start one with “nodepilot worker”.</strong>
        ) : (
          [
            `Version ${run.version}${isOutdated ? ", changed since" : ""}`,
            run.mode !== "normal" && run.mode,
            timeTaken(run),
            !showsTimeline && run.errorMessage,
          ]
            .filter(Boolean)
            .join(" · ")
        )}
      </span>
      {notable && (
        <button type="button" className="np-link-button" onClick={showNotable}>
          Show the {notable.status.toLowerCase()} step
        </button>
      )}
      {run.pausedChildId && <RunLink id={run.pausedChildId}>Open the paused item</RunLink>}
      {run.parentExecutionId && run.parentWorkflowId && (
        <RunLink id={run.parentExecutionId} workflowId={run.parentWorkflowId}>
          Parent run
        </RunLink>
      )}
      {canRun && isLive(run.status) && (
        <Button tone="danger" onClick={cancel}>
          Cancel run
        </Button>
      )}
      <a className="np-icon-button" href={runPage(run.id)} aria-label="The run's page" title="The run's page">
        <ExternalLink size={15} />
      </a>
      {isEditor && <IconButton icon={X} label="Take the run off the canvas" onClick={closeRun} />}
    </div>
  );
}
