import type { JsonObject, NodeTypeInfo } from "../types";

interface CatalogEntry extends Pick<NodeTypeInfo, "type" | "category" | "scope" | "description"> {
  outputParameters: { name: string; description: string }[];
  configSchema: JsonObject;
}

export async function loadNodeTypes(): Promise<Record<string, NodeTypeInfo>> {
  const entries: CatalogEntry[] = await (await fetch("/api/activity-catalog")).json();
  return Object.fromEntries(
    entries.map(({ type, category, scope, description, outputParameters, configSchema }) => {
      const outputs = Object.fromEntries(outputParameters.map((output) => [output.name, output.description]));
      const words = type.replace(/([a-z])([A-Z])/g, "$1 $2").toLowerCase();
      const title = words.charAt(0).toUpperCase() + words.slice(1);
      return [type, { type, title, category, scope, description, outputs, schema: configSchema }];
    }),
  );
}
