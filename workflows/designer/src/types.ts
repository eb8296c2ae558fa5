import type { Digits } from "./model/json";

/** The definition as it is stored. Keys that are not listed here must survive every edit. */
export type Json = null | boolean | number | Digits | string | Json[] | { [key: string]: Json };
export type JsonObject = { [key: string]: Json };

export interface NodeData {
  activityType?: string;
  label?: string;
  config?: JsonObject;
  [key: string]: Json | undefined;
}

export interface DefinitionNode {
  id: string;
  type?: string;
  /** Read it with `positionOf`. */
  position?: { x: number | Digits; y: number | Digits };
  parentId?: string;
  data: NodeData;
  [key: string]: unknown;
}

export interface DefinitionEdge {
  id: string;
  source: string;
  target: string;
  data?: JsonObject;
  [key: string]: unknown;
}

export interface Definition {
  nodes: DefinitionNode[];
  edges: DefinitionEdge[];
  [key: string]: unknown;
}

/** A finding of the server's validator. `field` is a place such as `config.cases[2].name`. */
export interface Problem {
  level: "broken" | "error" | "warning";
  code: string;
  message: string;
  node: string | null;
  edge: string | null;
  field: string | null;
}

export interface NodeTypeInfo {
  type: string;
  title: string;
  icon: string;
  description: string;
  category: "trigger" | "action" | "controlFlow" | "logic";
  scope: "local" | "remote" | "hybrid";
  outputs: Record<string, { description: string; type: string }>;
  /** The config's JSON Schema, with the `x-` keys of workflows/definition/hints.py. */
  schema: JsonObject;
}
