/** Runs one step by itself, with the data of an earlier run. */

import { FlaskConical } from "lucide-react";
import { useState } from "react";
import { messageOf, request } from "../api";
import { bodyOf, nodeAt } from "../model/graph";
import { variablesIn } from "../model/templates";
import { Button } from "../parts/buttons";
import { Field } from "../parts/inputs";
import { moment } from "../parts/words";
import { progressOf } from "../state/runs";
import { isLive, runPage, type Step, WORKFLOW_API } from "../state/server";
import { state } from "../state/store";
import { requireAllApplied } from "../state/unapplied";
import { save } from "../state/workflow";
import type { DefinitionNode, JsonObject } from "../types";
import { useRuns } from "./RunList";
import { useRemembered } from "./remembered";
import { StepResult } from "./StepResult";
import { Variables } from "./Variables";
import { type Overrides, valuesOf } from "./values";

interface Result {
  runId: string;
  /** Missing if the test ended before the step began. */
  step?: Step;
  error: string | null;
}

function variablesOf({ data }: DefinitionNode): JsonObject {
  const names = variablesIn([
    { ...data.config, inline: null },
    data.targetMachineId ?? null,
    data.credentialId ?? null,
  ]);
  return Object.fromEntries(names.map((name) => [name, ""]));
}

/** An unsaved config travels with the test, so that trying things out adds no versions. */
async function test(
  node: DefinitionNode,
  executionId: string | null,
  mockVariables: JsonObject,
): Promise<Result | null> {
  requireAllApplied();
  const { scope } = state;
  const saved = nodeAt(state.saved.definition, scope, node.id);
  const keys = ["targetMachineId", "credentialId"];
  const needsSaving =
    !saved || bodyOf(saved) !== bodyOf(node) || keys.some((key) => saved.data[key] !== node.data[key]);
  if (needsSaving && !(await save())) return null;
  const answer = await request<{ executionId: string; errorMessage: string | null }>(
    "POST",
    `${WORKFLOW_API}/steps/${encodeURIComponent(node.id)}/test`,
    {
      mockVariables,
      configOverride: needsSaving || saved.data.config === node.data.config ? null : node.data.config,
      executionId,
      scope,
    },
  );
  const { steps } = await progressOf(answer.executionId, new Map());
  const step = steps.find(({ nodeId }) => nodeId === node.id);
  return { runId: answer.executionId, step, error: answer.errorMessage };
}

function Outcome({ result: { runId, step, error } }: { result: Result }) {
  return (
    <div className="np-stack" role="status">
      {(!step || isLive(step.status)) && <p className="np-message bad">{error}</p>}
      {step && <StepResult key={runId} runId={runId} step={step} />}
      <a href={runPage(runId)} target="_blank" rel="noopener">
        The test's page
      </a>
    </div>
  );
}

export function StepTest({ node }: { node: DefinitionNode }) {
  const runs =
    useRuns(1, "").answer?.items.filter((run) => run.completedAt && !run.triggeredBy.startsWith("test:")) ??
    [];
  const place = [...state.scope, node.id];
  const [chosen, setChosen] = useRemembered<string | null>(["data from", place], null);
  const [typed, setOverrides] = useRemembered<Overrides>(["test", place], new Map());
  const [outcome, setOutcome] = useState<{ isRunning?: true; result?: Result | null; error?: string }>({});
  const runId = chosen ?? runs[0]?.id ?? "";
  const variables = variablesOf(node);
  // The settings may no longer read a variable, and a value that is not shown must not be sent.
  const overrides = new Map([...typed].filter(([name]) => name in variables));
  const values = valuesOf(overrides, variables);

  function start(): void {
    setOutcome({ isRunning: true });
    test(node, runId || null, values ?? {}).then(
      (result) => setOutcome({ result }),
      (error) => setOutcome({ error: messageOf(error) }),
    );
  }

  return (
    <div className="np-stack">
      <p className="np-message warning">
        This really runs the step, with your rights. The steps before it do not run.
      </p>
      <Field label="Take the data from">
        <select value={runId} onChange={(event) => setChosen(event.target.value)}>
          {runs.map((run) => (
            <option key={run.id} value={run.id}>
              {moment(run.startedAt)} · {run.status} · v{run.version}
            </option>
          ))}
          <option value="">No run</option>
        </select>
      </Field>
      <Variables
        values={variables}
        overrides={overrides}
        onChange={setOverrides}
        placeholder={runId ? "As in that run" : "A value for this test"}
      />
      <div className="buttons">
        <Button icon={FlaskConical} tone="primary" disabled={outcome.isRunning || !values} onClick={start}>
          {outcome.isRunning ? "Running…" : "Test this step"}
        </Button>
      </div>
      {outcome.error && (
        <p className="np-message bad" role="alert">
          {outcome.error}
        </p>
      )}
      {outcome.result && <Outcome result={outcome.result} />}
    </div>
  );
}
