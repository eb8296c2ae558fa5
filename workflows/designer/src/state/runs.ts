/** Starting a run, and following one on the canvas. */
import { ApiError, request } from "../api";
import { EMPTY_GRAPH } from "../model/graph";
import { readDefinition } from "../model/layout";
import type { Definition, JsonObject } from "../types";
import { goTo } from "./editing";
import { attempt, noteTrouble, report } from "./feedback";
import {
  DESIGNER_API,
  isLive,
  page,
  type Run,
  type RunForm,
  type RunOptions,
  type Step,
  WORKFLOW_API,
  workflowPage,
} from "./server";
import { isDirty, NO_SELECTION, type State, shownRun, state, update } from "./store";
import { changeOnServer, saveIfChanged } from "./workflow";

const POLL_MILLISECONDS = { fastest: 250, slowest: 2000, hidden: 5000 };

interface Progress {
  run: Run;
  steps: Step[];
  now: string;
}

/** Rises when another run is opened, which ends the polling of the one before. */
let watch = 0;
let pollNow = () => {};

export const runAddress = (id: string, workflowId = page.workflowId) =>
  `${workflowPage("designer", workflowId)}?run=${id}`;

export function progressOf(id: string, known: ReadonlyMap<string, Step>): Promise<Progress> {
  let settled = 0n;
  for (const step of known.values()) if (!isLive(step.status)) settled |= 1n << BigInt(step.position);
  return request("GET", `/api/designer/runs/${encodeURIComponent(id)}?settled=${settled.toString(16)}`);
}

async function definitionOf(version: number): Promise<Definition> {
  if (version === state.basedOn) return state.saved.definition;
  if (version === state.watched?.run.version) return state.watched.definition;
  const { definitionJson } = await request<{ definitionJson: string }>(
    "GET",
    `${WORKFLOW_API}/versions/${version}`,
  );
  return readDefinition(definitionJson) ?? EMPTY_GRAPH;
}

/** In the editor only if the draft is what ran. Otherwise on the graph of the run's own version. */
export async function openRun(id: string, wanted: State["tab"] = state.tab): Promise<void> {
  const own = ++watch;
  try {
    const progress = await progressOf(id, new Map());
    const { run } = progress;
    if (run.workflowId !== page.workflowId) return location.assign(runAddress(run.id, run.workflowId));
    const definition = await definitionOf(run.version);
    if (own !== watch) return;
    const tab = run.version === state.basedOn && !isDirty(state) ? wanted : "runs";
    const scope = run.scope ?? [];
    const isSameGraph = tab === "editor" && String(scope) === String(state.scope);
    update({
      watched: { run, definition, steps: new Map(), now: 0 },
      tab,
      scope,
      selection: isSameGraph ? state.selection : NO_SELECTION,
      drawer: tab === "runs" ? "timeline" : state.drawer,
    });
    show(progress);
    follow(own);
  } catch (error) {
    report(error);
  }
}

/** True if any step changed. */
function show({ run, steps, now }: Progress): boolean {
  if (!state.watched) return false;
  const known = state.watched.steps;
  const changed = steps.filter((step) => JSON.stringify(step) !== JSON.stringify(known.get(step.nodeId)));
  const merged = changed.length
    ? new Map([...known, ...changed.map((step) => [step.nodeId, step] as const)])
    : known;
  update({ watched: { ...state.watched, run, steps: merged, now: Date.parse(now) } });
  showInAddress();
  const paused = changed.find((step) => step.status === "Paused");
  if (paused && shownRun(state)) goTo(paused.nodeId);
  return changed.length > 0;
}

async function follow(own: number): Promise<void> {
  const { fastest, slowest, hidden } = POLL_MILLISECONDS;
  let pause = fastest;
  while (own === watch && state.watched && isLive(state.watched.run.status)) {
    await new Promise<void>((resolve) => {
      pollNow = () => {
        pause = fastest;
        resolve();
      };
      setTimeout(resolve, document.hidden ? hidden : pause);
    });
    try {
      const progress = own === watch && (await progressOf(state.watched.run.id, state.watched.steps));
      pause = progress && own === watch && show(progress) ? fastest : Math.min(pause * 1.4, slowest);
    } catch (error) {
      if (!noteTrouble(error)) return report(error);
      pause = hidden;
    }
  }
}

export function closeRun(): void {
  watch++;
  update({ watched: null, drawer: state.drawer === "timeline" ? null : state.drawer });
  showInAddress();
}

/** A reload comes back to the run, unless the editor was open and the run has no need of anyone. */
function showInAddress(): void {
  const run = state.watched?.run;
  const isKept = run && (state.tab === "runs" || (run.mode === "debug" && isLive(run.status)));
  const address = isKept ? runAddress(run.id) : location.pathname;
  if (address !== location.pathname + location.search) history.replaceState(null, "", address);
}

export function openTab(tab: State["tab"]): void {
  if (tab === state.tab) return;
  if (tab === "editor" && state.watched?.run.version !== state.basedOn) closeRun();
  const drawer = tab === "runs" && state.watched ? "timeline" : null;
  update({ tab, drawer, selection: NO_SELECTION, scope: state.watched?.run.scope ?? [] });
  showInAddress();
}

async function execute(options: RunOptions, parameters: object): Promise<void> {
  const { id } = await request<Run>("POST", `${WORKFLOW_API}/execute`, { ...options, parameters });
  await openRun(id);
}

/** `onRefused` gets the server's reasons by the name of their input. */
export async function start(
  options: RunOptions,
  parameters: JsonObject,
  onRefused: (refusals: Map<string, string>) => void,
): Promise<boolean> {
  let refusals = new Map<string, string>();
  const isStarted = await changeOnServer(() =>
    execute(options, parameters).catch((error) => {
      const reasons =
        error instanceof ApiError && error.problem.code === "invalid-inputs" ? error.problem.errors : {};
      refusals = new Map(
        Object.entries(reasons as Record<string, string[]>).map(([name, [why]]) => [name, `This ${why}.`]),
      );
      // What is said at a field need not be said below the form too.
      const fields = state.dialog?.kind === "run" ? state.dialog.form.parameters.map(({ name }) => name) : [];
      if (!refusals.size || [...refusals.keys()].some((name) => !fields.includes(name))) throw error;
    }),
  );
  onRefused(refusals);
  return isStarted && !refusals.size;
}

/** Starts at once, unless there are parameters to ask for. A draft is saved first. */
export function askToRun({ draft, debug }: RunOptions): Promise<boolean> {
  return changeOnServer(async () => {
    if (draft) await saveIfChanged();
    // The dialog may stay open while another version is saved or published.
    const options = {
      draft,
      debug,
      expectedVersion: draft ? state.basedOn : state.workflow.publishedVersion,
    };
    const form = await request<RunForm>("GET", `${DESIGNER_API}/parameters?draft=${draft}`);
    if (form.parameters.length) update({ dialog: { kind: "run", options, form } });
    else await execute(options, {});
  });
}

function tellRun(verb: string, body?: unknown): Promise<boolean> {
  return attempt(async () => {
    await request("POST", `/api/executions/${state.watched?.run.id}/${verb}`, body);
    pollNow();
  });
}

export const cancel = () => tellRun("cancel");

export function resume(
  stepId: string,
  mode: "continue" | "stepOver" | "stop",
  overrides: object,
): Promise<boolean> {
  return tellRun("resume", { stepId, mode, overrides });
}
