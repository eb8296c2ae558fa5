/** What the user does to the graph on the canvas. */
import { flushSync } from "react-dom";
import { placeInView, reveal } from "../canvas/view";
import { extract, insert } from "../model/copies";
import {
  bodyOf,
  boxOf,
  EMPTY_GRAPH,
  isSameScope,
  isStep,
  mapNodes,
  namesInUse,
  nodesById,
  type Point,
  STEP_SIZE,
  withBody,
} from "../model/graph";
import { addGroup, settleInGroups } from "../model/groups";
import { readDefinition } from "../model/layout";
import { connect, followFailureEdges, insertOnEdge } from "../model/links";
import { freePlace, makeRoomAt, newNote, newStep, type Selection, STEP_PITCH } from "../model/nodes";
import { remove } from "../model/removing";
import type { Definition, DefinitionNode, NodeTypeInfo } from "../types";
import { say } from "./feedback";
import { followed, isRespelling } from "./following";
import { edit } from "./history";
import { type Insertion, NO_SELECTION, selectedNode, shownGraph, shownNode, state, update } from "./store";

export function select(nodes: Iterable<string>, edges: Iterable<string> = []): void {
  update({ selection: { nodes: new Set(nodes), edges: new Set(edges) } });
}

/** Opening the side panel would put it under the menu, and perhaps over the step. */
export function selectForMenu(nodes: string[], edges: string[] = []): void {
  const before = state.selection;
  const isPanelOpen = before !== state.selectionForMenu && (before.nodes.size > 0 || before.edges.size === 1);
  const selection = { nodes: new Set(nodes), edges: new Set(edges) };
  update({ selection, selectionForMenu: isPanelOpen ? null : selection });
}

/** For what a right-click selected. The panel can take the focus as soon as this returns. */
export function openPanel(): void {
  if (state.selectionForMenu) flushSync(() => update({ selectionForMenu: null }));
}

/** Selects a node and brings it into view. */
export function goTo(id: string): void {
  select([id]);
  reveal(id);
}

export function openScope(scope: string[]): void {
  if (!isSameScope(scope, state.scope)) update({ scope, selection: NO_SELECTION });
}

export function openBody(id: string): void {
  const loop = shownNode(state, id);
  if (loop && !loop.data.config?.inline) replaceNode(withBody(loop, EMPTY_GRAPH));
  if (bodyOf(shownNode(state, id))) openScope([...state.scope, id]);
  else say("This loop has no body that can be shown.");
}

/** The fields that hold a name by which others read. */
const NAMING =
  /^data\.outputVariable$|^config\.((defaultCase|itemParameter|indexParameter)Name$|(cases|parameters)(\[\d+\](\.name)?)?$)/;

export function replaceNode(changed: DefinitionNode, field = ""): void {
  const replace = () =>
    edit((graph) => {
      const replaced = mapNodes(graph, (node) => (node.id === changed.id ? changed : node));
      return field === "data.disabled" ? followFailureEdges(graph, replaced) : replaced;
    }, field && `node ${changed.id} ${field}`);
  if (NAMING.test(field)) followed(replace);
  else replace();
}

function names(): Set<string> {
  const withHeldText = [...state.unapplied.values()].map(({ subject }) => subject.id.toLowerCase());
  return new Set([...namesInUse(state.draft.definition), ...withHeldText]);
}

/** Behind the selected step, if there is one. */
export function usualInsertion(): Insertion {
  const node = selectedNode(state);
  if (node && isStep(node)) return { after: { id: node.id, outcome: "success" } };
  const [onEdge, ...more] = state.selection.edges;
  return more.length || state.selection.nodes.size ? {} : { onEdge };
}

export function addStep(type: NodeTypeInfo, insertion: Insertion): void {
  const { at, after, onEdge }: Insertion = type.category === "trigger" ? { at: insertion.at } : insertion;
  let graph = shownGraph(state);
  const edge = graph.edges.find((each) => each.id === onEdge);
  const [source, target] = [edge?.source ?? after?.id, edge?.target].map((id) => {
    const node = nodesById(graph).get(id ?? "");
    return node && boxOf(graph, node);
  });
  let place = at ?? freePlace(graph, centred(placeInView(graph.nodes.length ? 0.4 : 0.17)));
  if (edge && source && target) {
    if (target.x - source.x < 2 * STEP_PITCH.x) graph = makeRoomAt(graph, edge.target);
    place = freePlace(graph, { x: source.x + STEP_PITCH.x, y: target.y });
  } else if (source && !at) {
    const lower = after?.outcome === "failed" ? STEP_PITCH.y : 0;
    place = freePlace(graph, { x: source.x + STEP_PITCH.x, y: source.y + lower });
  }
  const step = newStep(graph, names(), type, place);
  graph = withNode(graph, step);
  if (edge) graph = insertOnEdge(graph, edge.id, step.id);
  else if (after) graph = connect(graph, after.id, step.id, after.outcome);
  (edge ? rewire : edit)(() => graph);
  goTo(step.id);
}

/** Where a step's corner goes so that its middle is at the point. */
export function centred({ x, y }: Point): Point {
  return { x: x - STEP_SIZE.width / 2, y: y - STEP_SIZE.height / 2 };
}

function withNode(graph: Definition, node: DefinitionNode): Definition {
  return settleInGroups({ ...graph, nodes: [...graph.nodes, node] }, new Set([node.id]));
}

export function addNote(at: Point): void {
  const note = newNote(names(), at);
  edit((graph) => withNode(graph, note));
  goTo(note.id);
}

export function groupSelection(): void {
  const [graph, id] = addGroup(shownGraph(state), state.selection.nodes, names());
  edit(() => settleInGroups(graph, new Set([id])));
  select([id]);
}

/** For an edit that may let other steps run more easily, or take away what they read. */
export function rewire(apply: (graph: Definition) => Definition): void {
  followed(() => edit(apply), { isRewiring: true });
}

export function removeFromGraph(selection: Selection): void {
  rewire((graph) => remove(graph, selection));
}

/** The last copy. It `isCut` once its originals are deleted, and `isEarly` if references had yet to follow. */
let copied = { text: "", ids: [] as string[], isCut: false, isEarly: false };

export function removeSelection(): void {
  const { selection } = state;
  copied.isCut ||= copied.ids.some((id) => selection.nodes.has(id));
  removeFromGraph(selection);
  select([]);
}

export function copySelection(): string {
  const copy = extract(shownGraph(state), state.selection.nodes);
  const ids = copy.nodes.map(({ id }) => id);
  copied = { text: JSON.stringify(copy, null, 2), ids, isCut: false, isEarly: isRespelling() };
  return copied.text;
}

export function paste(text: string, at: Point): void {
  const copy = readDefinition(text);
  if (!copy?.nodes.length) {
    say("The clipboard holds no steps. Copy some first, or a definition's JSON.");
    return;
  }
  // A clipboard may change the ends of lines.
  const isLastCopy = copied.text === text.replaceAll("\r", "");
  if (isLastCopy && copied.isEarly) {
    say("Copy those steps again. Their references had not yet followed your last change.", "bad");
    return;
  }
  const comesBack = isLastCopy && copied.isCut;
  const shown = shownGraph(state);
  const { graph, ids, names } = insert(state.draft.definition, shown, copy, freePlace(shown, at), comesBack);
  followed(() => edit(() => graph), { copies: names });
  select(ids);
  if (ids[0]) reveal(ids[0]);
}
