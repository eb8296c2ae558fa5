/** Reading a definition. A graph is the definition itself, or the inline body of one of its loops. */
import type { Definition, DefinitionEdge, DefinitionNode, Json, JsonObject } from "../types";
import { isNumber, isObject } from "./json";

export interface Point {
  x: number;
  y: number;
}
export interface Size {
  width: number;
  height: number;
}
export type Box = Point & Size;

export const STEP_SIZE: Size = { width: 220, height: 64 };
const NOTE_SIZE: Size = { width: 240, height: 160 };
const GROUP_SIZE: Size = { width: 480, height: 280 };
export const EMPTY_GRAPH: Definition = { nodes: [], edges: [] };

export function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** Remembers the result for as long as the argument lives. Definitions are never changed in place. */
export function cached<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const results = new WeakMap<K, V>();
  return (key) => {
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key) as V;
  };
}

export function typeOf(node: DefinitionNode): string {
  return textOf(node.data.activityType) || textOf(node.type);
}

export function kindOf(node: DefinitionNode): "step" | "note" | "frame" {
  const names = [node.type, typeOf(node)];
  if (names.includes("group")) return "frame";
  return names.includes("stickyNote") || names.includes("note") ? "note" : "step";
}

export const isStep = (node: DefinitionNode) => kindOf(node) === "step";
export const isGroup = (node: DefinitionNode) => kindOf(node) === "frame";
export const isCollapsed = (node: DefinitionNode) => isGroup(node) && node.data.collapsed === true;
export const labelOf = (node: DefinitionNode) => textOf(node.data.label) || node.id;

export const nodesById = cached((graph: Definition) => new Map(graph.nodes.map((node) => [node.id, node])));

export function hasPosition(node: DefinitionNode): boolean {
  return [node.position?.x, node.position?.y].every((at) => isNumber(at) && Number.isFinite(Number(at)));
}

export function positionOf(node: DefinitionNode): Point {
  return hasPosition(node) ? { x: Number(node.position?.x), y: Number(node.position?.y) } : { x: 0, y: 0 };
}

export function sizeOf(node: DefinitionNode): Size {
  if (isStep(node) || isCollapsed(node)) return STEP_SIZE;
  const usual = isGroup(node) ? GROUP_SIZE : NOTE_SIZE;
  const style = isObject(node.style) ? node.style : {};
  const side = (name: keyof Size) => Number.parseFloat(String(style[name] ?? node[name])) || usual[name];
  return { width: side("width"), height: side("height") };
}

/** The groups around a node, innermost first. A `parentId` that names no group, or loops, counts as absent. */
export function groupsAround(graph: Definition, node: DefinitionNode): DefinitionNode[] {
  const groups: DefinitionNode[] = [];
  const parentOf = (child: DefinitionNode) => nodesById(graph).get(child.parentId ?? "");
  for (let group = parentOf(node); group && isGroup(group); group = parentOf(group)) {
    if (group === node || groups.includes(group)) return [];
    groups.push(group);
  }
  return groups;
}

/** On the canvas. A node's own position is relative to its group. */
export function boxOf(graph: Definition, node: DefinitionNode): Box {
  const offsets = [node, ...groupsAround(graph, node)].map(positionOf);
  const sum = (axis: keyof Point) => offsets.reduce((total, offset) => total + offset[axis], 0);
  return { x: sum("x"), y: sum("y"), ...sizeOf(node) };
}

export function boundsOf(boxes: Box[]): Box {
  const x = Math.min(...boxes.map((box) => box.x));
  const y = Math.min(...boxes.map((box) => box.y));
  const width = Math.max(...boxes.map((box) => box.x + box.width)) - x;
  return { x, y, width, height: Math.max(...boxes.map((box) => box.y + box.height)) - y };
}

const isNode = (node: unknown) => isObject(node) && typeof node.id === "string" && isObject(node.data);
const isEdge = (edge: unknown) =>
  isObject(edge) && [edge.id, edge.source, edge.target].every((name) => typeof name === "string");

/** Null unless it has the shape that the canvas relies on. */
export const asGraph = cached((value: JsonObject): Definition | null => {
  const [nodes, edges] = [value.nodes ?? [], value.edges ?? []];
  if (!("nodes" in value && Array.isArray(nodes) && nodes.every(isNode))) return null;
  if (!(Array.isArray(edges) && edges.every(isEdge))) return null;
  return (value.nodes && value.edges ? value : { ...value, nodes, edges }) as unknown as Definition;
});

export function bodyOf(node: DefinitionNode | undefined): Definition | null {
  const inline = node?.data.config?.inline;
  return node && typeOf(node) === "forEach" && isObject(inline) ? asGraph(inline) : null;
}

export function withBody(node: DefinitionNode, body: Definition): DefinitionNode {
  return withData(node, { config: { ...node.data.config, inline: body as unknown as Json } });
}

export function graphAt(definition: Definition, scope: string[]): Definition | null {
  let graph: Definition | null = definition;
  for (const id of scope) graph = graph && bodyOf(nodesById(graph).get(id));
  return graph;
}

export function nodeAt(definition: Definition, scope: string[], id: string): DefinitionNode | undefined {
  return nodesById(graphAt(definition, scope) ?? EMPTY_GRAPH).get(id);
}

/** The id stands in for a node that is not there. */
export function labelAt(definition: Definition, scope: string[], id: string): string {
  return textOf(nodeAt(definition, scope, id)?.data.label) || id;
}

export const isSameScope = (one: string[], other: string[]) =>
  one.length === other.length && one.every((id, depth) => id === other[depth]);

export function withGraphAt(definition: Definition, scope: string[], graph: Definition): Definition {
  const [id, ...rest] = scope;
  if (id === undefined) return graph;
  return mapNodes(definition, (node) =>
    node.id === id ? withBody(node, withGraphAt(bodyOf(node) ?? EMPTY_GRAPH, rest, graph)) : node,
  );
}

export function allNodes(graph: Definition): DefinitionNode[] {
  return graph.nodes.flatMap((node) => [node, ...allNodes(bodyOf(node) ?? EMPTY_GRAPH)]);
}

/** The node itself, and all that its edges lead to, at any distance. */
export function reachableFrom(graph: Definition, start: string): Set<string> {
  const outgoing = Map.groupBy(graph.edges, (edge) => edge.source);
  const reached = new Set([start]);
  for (const id of reached) for (const edge of outgoing.get(id) ?? []) reached.add(edge.target);
  return reached;
}

export function mapNodes(graph: Definition, change: (node: DefinitionNode) => DefinitionNode): Definition {
  return { ...graph, nodes: graph.nodes.map(change) };
}

export function mapEdges(graph: Definition, change: (edge: DefinitionEdge) => DefinitionEdge): Definition {
  return { ...graph, edges: graph.edges.map(change) };
}

/** An undefined value removes its key. */
export function patched<T extends object>(original: T | undefined, changes: Record<string, unknown>): T {
  const entries = Object.entries({ ...original, ...changes });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as T;
}

export function withData<T extends { data?: object }>(item: T, changes: Record<string, unknown>): T {
  return { ...item, data: patched(item.data, changes) };
}

/** `base`, or else `base2`, `base3` and so on. `taken` is in lower case, as templates ignore case. */
export function freeName(base: string, taken: Set<string>, separator = ""): string {
  let name = base;
  for (let number = 2; taken.has(name.toLowerCase()); number++) name = `${base}${separator}${number}`;
  taken.add(name.toLowerCase());
  return name;
}

/** Ids and aliases, those in loop bodies too, since a body sees the steps around it. */
export function stepNames(definition: Definition): Set<string> {
  const names = allNodes(definition).flatMap((node) => [node.id, textOf(node.data.outputVariable)]);
  return new Set(names.map((name) => name.toLowerCase()));
}

/** Of all texts and keys in a value, in lower case. */
export function wordsIn(value: unknown): Set<string> {
  const text = JSON.stringify(value ?? "").replace(/\\(?:u.{4}|.)/g, " ");
  return new Set(text.toLowerCase().match(/[\p{L}\p{N}_-]+/gu));
}

/** Also whatever may still name a step that is gone, so that no new step takes over its readers. */
export function namesInUse(definition: Definition): Set<string> {
  const texts = (graph: Definition): unknown[] => [
    graph.edges.map(({ data }) => [data?.condition, data?.conditionExpression]),
    graph.nodes.map((node) => {
      const [{ config, targetMachineId, credentialId, breakpointCondition }, body] = [
        node.data,
        bodyOf(node),
      ];
      const own = body ? [{ ...config, inline: null }, texts(body)] : config;
      return [own, targetMachineId, credentialId, breakpointCondition];
    }),
  ];
  return new Set([...stepNames(definition), ...wordsIn(texts(definition))]);
}

export function edgeIds(graph: Definition): Set<string> {
  return new Set(graph.edges.map((edge) => edge.id.toLowerCase()));
}
