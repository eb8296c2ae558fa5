/** The shapes of the server's answers, and the addresses of its pages. */
import type { Json } from "../types";

const root = document.getElementById("designer")?.dataset ?? {};
export const page = {
  workflowId: root.workflow ?? "",
  userId: root.user ?? "",
  logo: root.logo ?? "",
  timeZone: root.timeZone ?? "UTC",
};

export const WORKFLOW_API = `/api/workflows/${page.workflowId}`;
export const DESIGNER_API = `/api/designer/workflows/${page.workflowId}`;
export const WORKFLOW_LIST = "/admin/workflows/workflow/";

export const workflowPage = (name: string, id = page.workflowId) => `${WORKFLOW_LIST}${id}/${name}/`;
export const stepPage = (runId: string, position: number) =>
  `/admin/executions/execution/${runId}/steps/${position}/`;
export const runPage = (id: string) => `/admin/executions/execution/${id}/change/`;

export interface Workflow {
  name: string;
  description: string | null;
  version: number;
  publishedVersion: number | null;
  isEnabled: boolean;
  triggerTypes: string[];
  maxConcurrentExecutions: number | null;
  onLimit: "queue" | "skip";
  checkedOutByUserId: string | null;
  checkedOutByUserName: string | null;
  checkedOutAt: string | null;
  capabilities: { canRun: boolean; canEdit: boolean; canAdmin: boolean };
}

export type Status = "Pending" | "Running" | "Paused" | "Succeeded" | "Failed" | "Skipped" | "Cancelled";

export const isLive = (status: Status) => ["Pending", "Running", "Paused"].includes(status);

export interface RunRow {
  id: string;
  workflowId: string;
  version: number;
  status: Status;
  outcome: string | null;
  startedAt: string;
  completedAt: string | null;
  triggeredBy: string;
  startedByUsername: string | null;
  errorMessage: string | null;
  parentExecutionId: string | null;
  /** Set for one pass of a loop's inline body. */
  scope?: string[] | null;
}

export interface Run extends RunRow {
  mode: "normal" | "draft" | "debug" | "test";
  lacksWorker: boolean;
  parentWorkflowId: string | null;
  pausedChildId: string | null;
}

export interface Step {
  position: number;
  nodeId: string;
  status: Status;
  reason: string;
  startedAt: string | null;
  completedAt: string | null;
  attempts: number;
  isPartial: boolean;
}

export interface TextPage {
  text: string;
  pages: number;
}

export interface RunOptions {
  draft: boolean;
  debug: boolean;
  expectedVersion?: number | null;
}

export interface RunForm {
  title: string;
  description: string;
  parameters: Parameter[];
}

export interface Parameter {
  name: string;
  type: "string" | "number" | "boolean" | "select" | "secret" | "json";
  description: string;
  required: boolean;
  /** Null for none. */
  default: Json;
  options: Json[];
}
