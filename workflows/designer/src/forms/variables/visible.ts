/** The variables that a node or an edge can read, by the rules of workflows/definition/bus.py. */

import { bodyOf, EMPTY_GRAPH, nodesById, typeOf } from "../../model/graph";
import { asList, asObject, asText, isObject } from "../../model/json";
import { isName, joinPath, keyPart } from "../../model/templates";
import type { Definition, DefinitionNode, NodeTypeInfo } from "../../types";

export interface Variable {
  /** What stands between the braces. */
  path: string;
  group: string;
  description: string;
  /** As in a node type's `output_types`, or `null`. */
  type?: string;
  /** In the last run, masked and cut. */
  value?: string;
}

type Values = Record<string, { text: string; type: string }>;

/** The answer of /api/workflows/{id}/variables. Each map leads from a path to its value. */
export interface KnownValues {
  globals: { name: string; value: string; description: string }[];
  inputs: Values;
  run: Values;
  steps: { scope: string[]; id: string; values: Values }[];
}

type Types = Record<string, NodeTypeInfo>;
type About = Pick<Variable, "description" | "type">;
type Described = Map<string, About>;

const INPUT_TYPES: Record<string, string> = { number: "number", boolean: "boolean", json: "any" };
const RUN = {
  id: "The run's id.",
  url: "The address of the run's page.",
  trigger: "What started the run.",
  workflow: "The workflow's name.",
  startedAt: "When the run began.",
};

/** How templates and conditions name the step. */
export function stepNameOf(node: DefinitionNode): string {
  const alias = asText(node.data.outputVariable).trim();
  return isName(alias) ? alias : node.id;
}

/** The outermost graph first. Each comes with the loop in it whose body is the next. */
function graphsDownTo(definition: Definition, scope: string[]) {
  const levels: { graph: Definition; loop?: DefinitionNode }[] = [];
  let graph = definition;
  for (const id of scope) {
    const loop = nodesById(graph).get(id);
    if (!loop) break;
    levels.push({ graph, loop });
    graph = bodyOf(loop) ?? EMPTY_GRAPH;
  }
  return [...levels, { graph }];
}

function isTrigger(node: DefinitionNode, types: Types): boolean {
  return types[typeOf(node)]?.category === "trigger";
}

/** The nearest first, after the node itself. */
function withAncestors(graph: Definition, id: string, types: Types): DefinitionNode[] {
  const nodes = nodesById(graph);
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
  const params: Described = new Map();
  if (isTrigger(node, types)) {
    for (const { name, description, type } of Object.values(config).flatMap(asList).filter(isObject)) {
      params.set(asText(name), { description: asText(description), type: INPUT_TYPES[asText(type)] });
    }
  }
  if (typeOf(node) === "runScript") {
    for (const [, name = ""] of asText(config.script).matchAll(/^\$(\w+)\s*=/gm)) {
      params.set(name, { description: "A variable of the script." });
    }
  }
  if (typeOf(node) === "returnData") {
    for (const name of Object.keys(asObject(config.data))) {
      params.set(name, { description: "Returned to the caller." });
    }
  }
  const declared = [...params, ...Object.entries(types[typeOf(node)]?.outputs ?? {})];
  return new Map(declared.filter(([name]) => name));
}

/** `declared` and `values` are by the rest of the path. */
function listed(head: string, group: string, declared: Described, values: Values): Variable[] {
  const known = new Map(Object.entries(values));
  return [...new Set([...declared.keys(), ...known.keys()])].map((rest) => ({
    path: joinPath(head, rest),
    group,
    description: declared.get(rest)?.description.replaceAll("`", "") ?? "",
    type: known.get(rest)?.type ?? declared.get(rest)?.type,
    value: known.get(rest)?.text,
  }));
}

function ofStep(node: DefinitionNode, types: Types, values: Values): Variable[] {
  const name = stepNameOf(node);
  const declared: Described = new Map([["output", { description: "The step's text." }]]);
  for (const path of Object.keys(values))
    if (path.startsWith("param")) declared.set(path, { description: "" });
  for (const [key, about] of paramsOf(node, types)) declared.set(`param${keyPart(key)}`, about);
  declared.set("json", { description: "The step's data, or its output read as JSON." });
  if (typeOf(node) === "runScript") {
    declared.set("items", {
      description: "The objects that the script wrote to its pipeline.",
      type: "list",
    });
  }
  declared.set("success", { description: "Whether the step succeeded.", type: "boolean" });
  declared.set("error", { description: "The step's error; empty if none." });
  return isName(name) ? listed(name, asText(node.data.label) || node.id, declared, values) : [];
}

function inputsOfLoop(loop: DefinitionNode): [string, About][] {
  const config = asObject(loop.data.config);
  const passed = Object.keys(asObject(config.parameters));
  return [
    [asText(config.itemParameterName) || "item", { description: "The current item." }],
    [asText(config.indexParameterName) || "index", { description: "Its place, from 0.", type: "number" }],
    ...passed.map((name): [string, About] => [name, { description: "From the loop." }]),
  ];
}

/** What `sensitive` can list of a step: its params by name, and paths into its data. */
export function resultsOf(
  node: DefinitionNode,
  scope: string[],
  types: Types,
  known?: KnownValues,
): string[] {
  const place = JSON.stringify([...scope, node.id]);
  const step = known?.steps.find((each) => JSON.stringify([...each.scope, each.id]) === place);
  const paths = Object.keys(step?.values ?? {});
  const seen = paths.flatMap((path) => /^param\.([^.[]+)$/.exec(path)?.slice(1) ?? []);
  const names = new Set([...paramsOf(node, types).keys(), ...seen]);
  return [...names, ...paths.filter((path) => /^(json|items)[.[]/.test(path))];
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
    path: `globals${keyPart(each.name)}`,
    group: "Globals",
  }));
  // A trigger's settings are read before there is a run.
  if (!isAfter && !scope.length && triggers.some((trigger) => trigger.id === nodeId)) return globals;
  const named = [
    ...levels.flatMap(({ loop }) => (loop ? inputsOfLoop(loop) : [])),
    ...triggers.flatMap((trigger) => [...paramsOf(trigger, types)]),
  ];
  const inputs = new Map(named.map(([name, about]) => [keyPart(name).replace(/^\./, ""), about]));
  const ofRun = new Map(Object.entries(RUN).map(([name, description]) => [name, { description }]));
  const all = [
    ...steps.reverse().flat(),
    ...listed("manual", "Run inputs", inputs, known?.inputs ?? {}),
    ...globals,
    ...listed("run", "This run", ofRun, known?.run ?? {}),
  ];
  // Where two steps share a name, the nearer is offered.
  return [...Map.groupBy(all, (variable) => variable.path).values()].flatMap((same) => same.slice(0, 1));
}
