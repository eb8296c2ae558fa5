/** The variables that a node or an edge can read, by the rules of workflows/definition/bus.py. */
import type { Definition, DefinitionNode, NodeTypeInfo } from "../../types";
import { asList, asObject, asText, isObject } from "../json";

export interface Variable {
  /** What stands between the braces. */
  path: string;
  group: string;
  description: string;
  /** In the last run, masked and cut. */
  value?: string;
}

/** The answer of /api/workflows/{id}/variables. Each map leads from a path to its value. */
export interface KnownValues {
  globals: { name: string; value: string; description: string }[];
  inputs: Record<string, string>;
  run: Record<string, string>;
  steps: { scope: string[]; id: string; values: Record<string, string> }[];
}

type Types = Record<string, NodeTypeInfo>;
type Described = Map<string, string>;

const NAME = /^[\p{L}\p{N}_-]+$/u;
const RUN = {
  id: "The run's id.",
  url: "The address of the run's page.",
  trigger: "What started the run.",
  workflow: "The workflow's name.",
  startedAt: "When the run began.",
};

export function typeNameOf(node: DefinitionNode): string {
  return node.data.activityType || node.type || "";
}

/** How templates and conditions name the step. */
export function stepNameOf(node: DefinitionNode): string {
  const alias = asText(node.data.outputVariable).trim();
  return NAME.test(alias) ? alias : node.id;
}

function bodyOf(loop: DefinitionNode): Definition {
  const { nodes, edges } = asObject(loop.data.config?.inline);
  return { nodes: asList(nodes), edges: asList(edges) } as unknown as Definition;
}

/** The outermost graph first. Each comes with the loop in it whose body is the next. */
export function graphsDownTo(definition: Definition, scope: string[]) {
  const levels: { graph: Definition; loop?: DefinitionNode }[] = [];
  let graph = definition;
  for (const id of scope) {
    const loop = graph.nodes.find((node) => node.id === id);
    if (!loop) break;
    levels.push({ graph, loop });
    graph = bodyOf(loop);
  }
  return [...levels, { graph }];
}

function isTrigger(node: DefinitionNode, types: Types): boolean {
  return types[typeNameOf(node)]?.category === "trigger";
}

/** The nearest first, after the node itself. */
function withAncestors(graph: Definition, id: string, types: Types): DefinitionNode[] {
  const nodes = new Map(graph.nodes.map((node) => [node.id, node]));
  const active = (graph.edges ?? []).filter((edge) => !edge.data?.disabled);
  const incoming = Map.groupBy(active, (edge) => edge.target);
  const start = nodes.get(id);
  const found = new Set(start ? [start] : []);
  for (const node of found) {
    for (const edge of isTrigger(node, types) ? [] : (incoming.get(node.id) ?? [])) {
      const source = nodes.get(edge.source);
      if (source && !source.data.disabled) found.add(source);
    }
  }
  return [...found];
}

/** The type's outputs, and those that this config adds. */
function paramsOf(node: DefinitionNode, types: Types): Described {
  const config = asObject(node.data.config);
  const params = new Map<string, string>();
  if (isTrigger(node, types)) {
    for (const entry of Object.values(config).flatMap(asList).filter(isObject)) {
      params.set(asText(entry.name), asText(entry.description));
    }
  }
  if (typeNameOf(node) === "runScript") {
    for (const [, name = ""] of asText(config.script).matchAll(/^\$(\w+)\s*=/gm)) {
      params.set(name, "A variable of the script.");
    }
  }
  if (typeNameOf(node) === "returnData") {
    for (const name of Object.keys(asObject(config.data))) params.set(name, "Returned to the caller.");
  }
  const declared = [...params, ...Object.entries(types[typeNameOf(node)]?.outputs ?? {})];
  return new Map(declared.filter(([name]) => NAME.test(name)));
}

function listed(
  head: string,
  group: string,
  declared: Described,
  values: Record<string, string>,
): Variable[] {
  const known = new Map(Object.entries(values));
  return [...new Set([...declared.keys(), ...known.keys()])].map((rest) => ({
    path: `${head}.${rest}`,
    group,
    description: declared.get(rest)?.replaceAll("`", "") ?? "",
    value: known.get(rest),
  }));
}

function ofStep(node: DefinitionNode, types: Types, values: Record<string, string>): Variable[] {
  const name = stepNameOf(node);
  const declared = new Map([
    ["output", "The step's text."],
    ...Object.keys(values).flatMap((path): [string, string][] =>
      path.startsWith("param.") ? [[path, ""]] : [],
    ),
    ...[...paramsOf(node, types)].map(([key, text]): [string, string] => [`param.${key}`, text]),
    ["json", "The step's data, or its output read as JSON."],
    ["success", "true or false."],
    ["error", "The step's error; empty if none."],
  ]);
  return NAME.test(name) ? listed(name, asText(node.data.label) || node.id, declared, values) : [];
}

function inputsOfLoop(loop: DefinitionNode): [string, string][] {
  const config = asObject(loop.data.config);
  return [
    [asText(config.itemParameterName) || "item", "The current item."],
    [asText(config.indexParameterName) || "index", "Its place in the list, from 0."],
    ...Object.keys(asObject(config.parameters)).map((name): [string, string] => [name, "From the loop."]),
  ];
}

export interface Reader {
  definition: Definition;
  scope: string[];
  types: Types;
  nodeId: string;
  /** It is an edge that leaves the node, and so sees the node's result too. */
  isAfter: boolean;
}

export function visibleVariables(reader: Reader, known?: KnownValues): Variable[] {
  const { definition, scope, types, nodeId, isAfter } = reader;
  const levels = graphsDownTo(definition, scope);
  const values = new Map(known?.steps.map((step) => [JSON.stringify([...step.scope, step.id]), step.values]));
  const steps = levels.map(({ graph, loop }, depth) =>
    withAncestors(graph, loop?.id ?? nodeId, types)
      .slice(isAfter && !loop ? 0 : 1)
      .flatMap((node) =>
        ofStep(node, types, values.get(JSON.stringify([...scope.slice(0, depth), node.id])) ?? {}),
      ),
  );
  const triggers = definition.nodes.filter((node) => isTrigger(node, types) && !node.data.disabled);
  const globals = (known?.globals ?? []).map((each) => ({
    ...each,
    path: `globals.${each.name}`,
    group: "Globals",
  }));
  // A trigger's settings are read before there is a run.
  if (!isAfter && !scope.length && triggers.some((trigger) => trigger.id === nodeId)) return globals;
  const inputs = new Map([
    ...levels.flatMap(({ loop }) => (loop ? inputsOfLoop(loop) : [])),
    ...triggers.flatMap((trigger) => [...paramsOf(trigger, types)]),
  ]);
  const all = [
    ...steps.reverse().flat(),
    ...listed("manual", "Run inputs", inputs, known?.inputs ?? {}),
    ...globals,
    ...listed("run", "This run", new Map(Object.entries(RUN)), known?.run ?? {}),
  ];
  // Where two steps share a name, the nearer is offered.
  return [...Map.groupBy(all, (variable) => variable.path).values()].flatMap((same) => same.slice(0, 1));
}
