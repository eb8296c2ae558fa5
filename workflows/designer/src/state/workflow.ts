/** Loading, locking, saving and publishing. */
import { ApiError, request } from "../api";
import { asText } from "../model/json";
import { readDefinition } from "../model/layout";
import type { JsonObject, NodeTypeInfo } from "../types";
import { attempt, noteTrouble, say } from "./feedback";
import { requireFollowed } from "./following";
import { DESIGNER_API, WORKFLOW_API, type Workflow } from "./server";
import { isDirty, state, update } from "./store";
import { requireAllApplied } from "./unapplied";
import { draftForServer } from "./unsaved";

const POLL_MILLISECONDS = 5000;
type WholeWorkflow = Workflow & { definitionJson: string };

/** Replaces the draft with the latest version. */
function adopt({ definitionJson, ...workflow }: WholeWorkflow): void {
  const definition = readDefinition(definitionJson);
  if (!definition)
    throw new Error("The definition cannot be drawn. Open it as JSON from the workflow's page.");
  const saved = { name: workflow.name, description: workflow.description ?? "", definition };
  update({
    workflow,
    saved,
    draft: saved,
    basedOn: workflow.version,
    past: [],
    future: [],
  });
}

export async function load(): Promise<void> {
  adopt(await request("GET", WORKFLOW_API));
}

let newestRefresh = 0;

async function refresh(): Promise<void> {
  const own = ++newestRefresh;
  const workflow = await request<Workflow>("GET", DESIGNER_API);
  const isBehind = () => workflow.version > state.basedOn && !isDirty(state);
  const whole = isBehind() && (await request<WholeWorkflow>("GET", WORKFLOW_API));
  if (own !== newestRefresh) return;
  if (whole && isBehind()) adopt(whole);
  update({ workflow, trouble: null });
}

export function keepRefreshing(): void {
  const poll = () => {
    if (document.hidden || state.isBusy) return;
    refresh().catch((error) => {
      if (!noteTrouble(error) && error instanceof ApiError && error.status === 404)
        update({ trouble: "gone" });
    });
  };
  setInterval(poll, POLL_MILLISECONDS);
  addEventListener("focus", poll);
  document.addEventListener("visibilitychange", poll);
}

/** A refusal usually means that someone else changed something, so the page catches up either way. */
export function changeOnServer(action: () => Promise<unknown>): Promise<boolean> {
  return attempt(async () => {
    newestRefresh++;
    try {
      await action();
    } catch (error) {
      if (error instanceof ApiError && error.problem.problems) update({ drawer: "problems" });
      throw error;
    } finally {
      await refresh().catch(noteTrouble);
    }
  });
}

const post = (verb: string, body?: unknown) => request("POST", `${WORKFLOW_API}/${verb}`, body);

export const lock = () => changeOnServer(() => post("lock"));
export const breakLock = (holderId: string) =>
  changeOnServer(() => post("force-unlock", { checkedOutByUserId: holderId }));
export const disable = () => changeOnServer(() => post("disable"));
export const enable = () =>
  changeOnServer(() => post("enable", { version: state.workflow.publishedVersion }));
export const loadTheirs = () => attempt(load);

export function keepMine(): Promise<boolean> {
  return attempt(async () => {
    const latest = await request<WholeWorkflow>("GET", WORKFLOW_API);
    const { draft, past } = state;
    adopt(latest);
    update({ draft, past });
  });
}

export function unlock(): Promise<boolean> {
  return changeOnServer(async () => {
    await post("unlock");
    update({ draft: state.saved, past: [], future: [], unapplied: new Map() });
  });
}

export type Limits = { maxConcurrentExecutions: number | null; onLimit: string };

export function limitsOf({ maxConcurrentExecutions, onLimit }: Limits): Limits {
  return { maxConcurrentExecutions, onLimit };
}

export function setLimits(limits: Limits, expected: Limits): Promise<unknown> {
  return request("PUT", `${WORKFLOW_API}/concurrency-limit`, { ...limits, expected });
}

async function storeVersion(method: string, path: string, changeNote = ""): Promise<void> {
  const { draft, basedOn } = state;
  await request(method, path, { ...draftForServer(), changeNote, version: basedOn });
  // What was typed meanwhile stays unsaved.
  update({ saved: draft, basedOn: basedOn + 1 });
}

export async function saveIfChanged(): Promise<void> {
  requireAllApplied();
  await requireFollowed();
  if (isDirty(state)) await storeVersion("PUT", WORKFLOW_API);
}

export const save = () => changeOnServer(saveIfChanged);

/** How things stood when the user chose to publish. The page catches up with others while they read. */
interface Publishing {
  withLock: boolean;
  version: number;
}

/** Fails with the code IN_USE if it would break published callers, unless it is forced. */
export async function publish(
  note: string,
  { withLock, version }: Publishing,
  force: boolean,
): Promise<void> {
  const query = force ? "?force=true" : "";
  requireAllApplied();
  await requireFollowed();
  if (version !== state.basedOn)
    throw new Error(`Version ${state.basedOn} was saved meanwhile. Look at it first.`);
  if (isDirty(state) || note) await storeVersion("POST", `${WORKFLOW_API}/publish${query}`, note);
  else if (withLock) await post(`publish${query}`, { version });
  else await post(`enable${query}`, { version });
  update({ past: [], future: [] });
  say(`Version ${state.basedOn} is published.`, "good");
}

interface CatalogEntry extends Pick<NodeTypeInfo, "type" | "category" | "scope" | "description"> {
  outputParameters: { name: string; description: string; type: string }[];
  configSchema: JsonObject;
}

export async function loadNodeTypes(): Promise<Record<string, NodeTypeInfo>> {
  const entries = await request<CatalogEntry[]>("GET", "/api/activity-catalog");
  return Object.fromEntries(
    entries.map(({ type, category, scope, description, outputParameters, configSchema: schema }) => {
      const outputs = Object.fromEntries(outputParameters.map(({ name, ...about }) => [name, about]));
      const [title, icon] = [asText(schema.title), asText(schema["x-icon"])];
      return [type, { type, title, icon, category, scope, description, outputs, schema }];
    }),
  );
}
