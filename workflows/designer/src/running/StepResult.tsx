import { useState } from "react";
import { StatusBadge, StepBadge } from "../parts/badges";
import { Pager } from "../parts/buttons";
import { useAnswer, useTicks } from "../parts/fetching";
import { counted, moment, timeTaken } from "../parts/words";
import { isLive, page, type Status, type Step, stepPage, type TextPage } from "../state/server";
import type { JsonObject } from "../types";
import { Debugger } from "./Debugger";
import { PagedText, Warnings } from "./PagedText";
import { RunLink } from "./RunStrip";

const TITLES = {
  error: "Error",
  output: "Output",
  params: "Params",
  items: "Items",
  input: "Resolved input",
  trace: "Trace",
};
const POLL_MILLISECONDS = 2000;

interface Details {
  target: string;
  reason: string;
  /** In the script. */
  errorLine: number | null;
  warnings: string[];
  /** Why a param cannot be read, by its name. */
  withheld: Record<string, string>;
  failedAttempts: { number: number; at: string; error: string }[];
  texts: Partial<Record<string, TextPage>>;
  /** While it is paused, and only for editors. */
  variables: JsonObject | null;
}

interface Child {
  id: string;
  workflowId: string;
  workflowName: string;
  itemIndex: number | null;
  status: Status;
}

function Children({ path, revision }: { path: string; revision: string }) {
  const [number, setNumber] = useState(1);
  const { answer } = useAnswer<{ items: Child[]; pages: number }>(
    `${path}/children?page=${number}`,
    revision,
  );
  if (!answer?.pages) return null;
  return (
    <section className="np-text" aria-label="Child runs">
      <header>
        <h3>Child runs</h3>
        <Pager page={number} pages={answer.pages} onTurn={setNumber} />
      </header>
      <ul className="np-children">
        {answer.items.map(({ id, workflowId, workflowName, itemIndex, status }) => (
          <li key={id}>
            <RunLink id={id} workflowId={workflowId}>
              {itemIndex === null
                ? workflowName
                : `Item ${itemIndex}${workflowId === page.workflowId ? "" : ` in ${workflowName}`}`}
            </RunLink>
            <StatusBadge status={status} />
          </li>
        ))}
      </ul>
    </section>
  );
}

export function StepResult({ runId, step, hasJournal }: { runId: string; step: Step; hasJournal?: boolean }) {
  const path = `/api/designer/runs/${runId}/steps/${step.position}`;
  const ticks = useTicks(POLL_MILLISECONDS, isLive(step.status) && step.status !== "Paused");
  const revision = `${step.status} ${step.attempts} ${ticks}`;
  const { answer, error } = useAnswer<Details>(path, revision);
  const facts = [
    timeTaken(step),
    step.attempts > 1 && counted(step.attempts, "attempt"),
    answer?.target && `on ${answer.target}`,
    step.startedAt && moment(step.startedAt),
  ];
  return (
    <div className="np-stack">
      <p className="np-facts">
        <StepBadge step={step} /> <span className="np-quiet">{facts.filter(Boolean).join(" · ")}</span>
      </p>
      {error && <p className="np-message bad">{error}</p>}
      {step.reason && <p className="np-message off">{answer?.reason || step.reason}</p>}
      {step.status === "Paused" && answer?.variables && (
        <Debugger stepId={step.nodeId} variables={answer.variables} />
      )}
      {hasJournal && step.startedAt && <a href={stepPage(runId, step.position)}>Read the journal</a>}
      <Warnings warnings={answer?.warnings ?? []} />
      <Children path={path} revision={revision} />
      {Object.entries(TITLES).map(([name, title]) => {
        const first = answer?.texts[name];
        return (
          first && (
            <PagedText
              key={name}
              title={title}
              note={name === "error" && answer.errorLine ? `In line ${answer.errorLine}` : undefined}
              first={first}
              path={`${path}/text?name=${name}`}
              isTable={name === "params" || name === "input"}
            />
          )
        );
      })}
      <PagedText
        title="Params that cannot be read"
        first={{
          text: Object.entries(answer?.withheld ?? {})
            .map(([name, why]) => `${name}: ${why}`)
            .join("\n"),
          pages: 1,
        }}
      />
      {answer?.failedAttempts.map(({ number, at, error }) => (
        <PagedText
          key={number}
          title={`Attempt ${number} failed, ${moment(at)}`}
          first={{ text: error || "No message", pages: 1 }}
        />
      ))}
    </div>
  );
}
