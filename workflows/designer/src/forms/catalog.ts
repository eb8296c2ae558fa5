import { request } from "../api";
import { asText } from "../model/json";
import type { JsonObject, NodeTypeInfo } from "../types";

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
