import { request } from "../api";
import type { JsonObject, NodeTypeInfo } from "../types";
import { spelledOut } from "./words";

interface CatalogEntry extends Pick<NodeTypeInfo, "type" | "category" | "scope" | "description"> {
  outputParameters: { name: string; description: string; type: string }[];
  configSchema: JsonObject;
}

export async function loadNodeTypes(): Promise<Record<string, NodeTypeInfo>> {
  const entries = await request<CatalogEntry[]>("GET", "/api/activity-catalog");
  return Object.fromEntries(
    entries.map(({ type, category, scope, description, outputParameters, configSchema: schema }) => {
      const outputs = Object.fromEntries(outputParameters.map(({ name, ...about }) => [name, about]));
      return [type, { type, title: spelledOut(type), category, scope, description, outputs, schema }];
    }),
  );
}
