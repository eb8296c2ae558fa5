import { useEffect, useState } from "react";
import { RunBadge } from "../parts/badges";
import { Pager } from "../parts/buttons";
import { useAnswer, useTicks } from "../parts/fetching";
import { Select } from "../parts/inputs";
import { moment, timeTaken } from "../parts/words";
import { openRun } from "../state/runs";
import { page, type RunRow } from "../state/server";
import { state, useDesigner } from "../state/store";

const PAGE_SIZE = 30;
const POLL_MILLISECONDS = 4000;

const ORIGINS: Record<string, string> = {
  manual: "by hand",
  api: "API",
  forEach: "loop",
  startWorkflow: "called",
};

/** What started a run. An id may follow a colon. */
function origin(triggeredBy: string): string {
  const [kind = ""] = triggeredBy.split(":");
  return ORIGINS[kind] ?? state.types[kind]?.title.replace(/ trigger$/, "").toLowerCase() ?? kind;
}

export function useRuns(number: number, status: string, revision?: unknown) {
  const query = `workflowId=${page.workflowId}&includePayloads=false&pageSize=${PAGE_SIZE}&page=${number}&status=${status}`;
  return useAnswer<{ items: RunRow[]; totalPages: number }>(`/api/executions?${query}`, revision);
}

export function RunList() {
  const [number, setNumber] = useState(1);
  const [status, setStatus] = useState("");
  const watched = useDesigner((s) => s.watched?.run);
  const isReachable = useDesigner((s) => s.trouble === null);
  const { answer, error } = useRuns(
    number,
    status,
    `${useTicks(POLL_MILLISECONDS, isReachable)} ${watched?.id} ${watched?.status}`,
  );
  const newest = answer?.items[0]?.id;
  useEffect(() => {
    if (newest && !state.watched) openRun(newest);
  }, [newest]);
  const chosen = watched?.scope?.length ? watched.parentExecutionId : watched?.id;
  return (
    <aside className="np-palette np-runs" aria-label="Runs">
      <header>
        <Select
          aria-label="Which runs"
          value={status}
          options={[["", "All runs"], "Failed", "Succeeded", "Running", "Paused", "Cancelled"]}
          onChoose={(chosen) => {
            setStatus(chosen);
            setNumber(1);
          }}
        />
      </header>
      <div className="np-scrolling">
        {error && <p className="np-message bad">{error}</p>}
        {answer?.items.map((run) => (
          <button type="button" key={run.id} aria-current={run.id === chosen} onClick={() => openRun(run.id)}>
            <span>
              <RunBadge run={run} /> <span className="np-quiet">{timeTaken(run)}</span>
            </span>
            <strong>{moment(run.startedAt)}</strong>
            <span className="np-quiet">
              Version {run.version} · {origin(run.triggeredBy)}
              {run.startedByUsername && ` · ${run.startedByUsername}`}
            </span>
          </button>
        ))}
        {answer?.items.length === 0 && (
          <p className="np-nothing">
            {status ? "There are no such runs." : "It has not run yet. Start it with the button above."}
          </p>
        )}
      </div>
      <Pager page={number} pages={answer?.totalPages ?? 0} onTurn={setNumber} />
    </aside>
  );
}
