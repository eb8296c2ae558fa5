/** Runs one step by itself, with the data of an earlier run. */
import { FlaskConical } from "lucide-react";
import { useState } from "react";
import { messageOf, request } from "../api";
import { bodyOf, EMPTY_GRAPH, graphAt, nodesById } from "../model/graph";
import { Field } from "../parts/Field";
import { StatusBadge } from "../parts/Status";
import { duration, moment } from "../parts/words";
import { runPage, WORKFLOW_API } from "../state/server";
import { state } from "../state/store";
import { save } from "../state/workflow";
import type { DefinitionNode } from "../types";
import { PagedText } from "./PagedText";
import { useRuns } from "./RunList";
import { type Overrides, Variables } from "./Variables";

const TEMPLATE = /\{\{((?:manual|globals)\.[\w-]+|[\w-]+\.(?:output|error|success|json|param\.[\w-]+))/g;

interface Result {
  success: boolean;
  output: string | null;
  outputParameters: Record<string, string>;
  durationMs: number;
  errorMessage: string | null;
  executionId: string;
}

function variablesOf({ data }: DefinitionNode): Record<string, string> {
  const written = JSON.stringify([{ ...data.config, inline: null }, data.targetMachineId, data.credentialId]);
  return Object.fromEntries([...written.matchAll(TEMPLATE)].map(([, name]) => [name, ""]));
}

/** An unsaved config travels with the test, so that trying things out adds no versions. */
async function test(
  node: DefinitionNode,
  executionId: string | null,
  overrides: Overrides,
): Promise<Result | null> {
  const { scope } = state;
  const saved = nodesById(graphAt(state.saved.definition, scope) ?? EMPTY_GRAPH).get(node.id);
  const keys = ["targetMachineId", "credentialId"];
  const needsSaving =
    !saved || bodyOf(saved) !== bodyOf(node) || keys.some((key) => saved.data[key] !== node.data[key]);
  if (needsSaving && !(await save())) return null;
  return request("POST", `${WORKFLOW_API}/steps/${encodeURIComponent(node.id)}/test`, {
    mockVariables: Object.fromEntries(overrides),
    configOverride: needsSaving || saved.data.config === node.data.config ? null : node.data.config,
    executionId,
    scope,
  });
}

function Outcome({ result }: { result: Result }) {
  const whole = (text: string | null) => ({ text: text ?? "", pages: 1 });
  return (
    <>
      <p className="np-facts" role="status">
        <StatusBadge status={result.success ? "Succeeded" : "Failed"} />{" "}
        <span className="np-quiet">{duration(result.durationMs)}</span>
        <a href={runPage(result.executionId)} target="_blank" rel="noopener">
          The test's page
        </a>
      </p>
      <PagedText title="Error" first={whole(result.errorMessage)} />
      <PagedText title="Output" first={whole(result.output)} />
      <PagedText title="Params" first={whole(JSON.stringify(result.outputParameters))} isTable />
    </>
  );
}

export function StepTest({ node }: { node: DefinitionNode }) {
  const runs =
    useRuns(1, "").answer?.items.filter((run) => run.completedAt && !run.triggeredBy.startsWith("test:")) ??
    [];
  const [chosen, setChosen] = useState<string>();
  const [overrides, setOverrides] = useState<Overrides>(new Map());
  const [outcome, setOutcome] = useState<{ isRunning?: true; result?: Result | null; error?: string }>({});
  const runId = chosen ?? runs[0]?.id ?? "";
  const variables = variablesOf(node);

  function start(): void {
    setOutcome({ isRunning: true });
    test(node, runId || null, overrides).then(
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
        <button type="button" className="btn primary" disabled={outcome.isRunning} onClick={start}>
          <FlaskConical size={14} /> {outcome.isRunning ? "Running…" : "Test this step"}
        </button>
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
