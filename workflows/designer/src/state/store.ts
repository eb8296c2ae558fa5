/** All that the designer knows. Components read it with `useDesigner`; the modules beside this one change it. */
import { useSyncExternalStore } from "react";
import type { Entry } from "../model/entries";
import { EMPTY_GRAPH, graphAt, isSameScope, nodesById, type Point, typeOf } from "../model/graph";
import type { Outcome } from "../model/links";
import type { Selection } from "../model/nodes";
import { keyOf, type PlacedProblem } from "../model/problems";
import type { Definition, DefinitionNode, NodeTypeInfo } from "../types";
import { page, type Run, type RunForm, type RunOptions, type Step, type Workflow } from "./server";

/** What a version holds, and so what can be unsaved or undone. */
export interface Content {
  name: string;
  description: string;
  definition: Definition;
  /** It lies here so that undo and redo carry it. Nothing is saved until it is empty. */
  unfollowed?: Unfollowed[];
}

/** An edit that the references have yet to follow. See following.ts. */
export interface Unfollowed {
  /** The draft and its history, to take the edit back. */
  start: Content;
  past: Content[];
  before: Definition;
  after: Definition;
  /** For a paste: the free names, by those of the originals. */
  copies?: Record<string, string>;
  /** It changes no name, so there is nothing to respell. */
  isRewiring?: true;
  /** It is kept while the user is asked about its surprises. */
  answer?: { definition: Definition; surprises: string[] };
}

/** A draft as it is kept in the browser. */
export interface Unsaved {
  basedOn: number;
  keptAt?: string;
  name: string;
  description: string;
  definitionJson: string;
  unapplied?: [string, Unapplied][];
  /** As text, so that numbers keep their digits. */
  unfollowedJson?: string;
}

/** The node or edge that a form edits. */
export interface Subject {
  scope: string[];
  kind: "node" | "edge";
  id: string;
}

/** See unapplied.ts. */
export interface Unapplied {
  subject: Subject;
  path: string;
  label: string;
  entry: Entry;
  error: string;
  /** Its field is on the screen. */
  isShown: boolean;
}

export interface WatchedRun {
  run: Run;
  /** Of the run's own version. */
  definition: Definition;
  steps: ReadonlyMap<string, Step>;
  /** The server's clock at the last poll. */
  now: number;
}

/** Where a new step goes. */
export interface Insertion {
  at?: Point;
  after?: { id: string; outcome: Outcome };
  onEdge?: string;
}

export type Dialog =
  | { kind: "add"; insertion: Insertion }
  | { kind: "connect"; source: string; outcome: Outcome }
  | { kind: "run"; options: RunOptions; form: RunForm }
  | { kind: "breakLock"; holderId: string; holder: string }
  | { kind: "find" | "publish" | "settings" | "shortcuts" | "discard" };

export interface State {
  workflow: Workflow;
  types: Record<string, NodeTypeInfo>;
  draft: Content;
  /** The version that the draft started from. */
  saved: Content;
  basedOn: number;
  past: Content[];
  future: Content[];
  /** From other tabs and earlier visits, by their key in the browser's storage. */
  leftOvers: ReadonlyMap<string, Unsaved>;
  isKeptInBrowser: boolean;
  unapplied: ReadonlyMap<string, Unapplied>;
  /** Steps on the canvas whose `join` the user is about to be asked for. */
  joinsToAsk: string[];
  problems: PlacedProblem[];
  problemsBySubject: Map<string, PlacedProblem[]>;
  tab: "editor" | "runs";
  scope: string[];
  selection: Selection;
  /** What a right-click selected while the side panel was closed. It stays closed for that. */
  selectionForMenu: Selection | null;
  watched: WatchedRun | null;
  drawer: "problems" | "timeline" | null;
  dialog: Dialog | null;
  menu: Point | null;
  toast: { text: string; tone: "good" | "bad" | "note" } | null;
  isBusy: boolean;
  isPanelWide: boolean;
  isBoxSelecting: boolean;
  trouble: "signedOut" | "offline" | "gone" | null;
}

export const NO_SELECTION: Selection = { nodes: new Set(), edges: new Set() };
const NO_CONTENT: Content = { name: "", description: "", definition: EMPTY_GRAPH };

export let state: State = {
  // Nothing is rendered before the workflow has loaded.
  workflow: undefined as never,
  types: {},
  draft: NO_CONTENT,
  saved: NO_CONTENT,
  basedOn: 0,
  past: [],
  future: [],
  leftOvers: new Map(),
  isKeptInBrowser: true,
  unapplied: new Map(),
  joinsToAsk: [],
  problems: [],
  problemsBySubject: new Map(),
  tab: "editor",
  scope: [],
  selection: NO_SELECTION,
  selectionForMenu: null,
  watched: null,
  drawer: null,
  dialog: null,
  menu: null,
  toast: null,
  isBusy: false,
  isPanelWide: false,
  isBoxSelecting: false,
  trouble: null,
};

const listeners = new Set<() => void>();

export function update(changes: Partial<State>): void {
  state = { ...state, ...changes };
  // An undo or a reload can take away the loop whose body is open.
  while (state.scope.length && !graphAt(shownDefinition(state), state.scope)) {
    state = { ...state, scope: state.scope.slice(0, -1), selection: NO_SELECTION };
  }
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** `select` must return the same value for the same state. */
export function useDesigner<T>(select: (state: State) => T): T {
  return useSyncExternalStore(subscribe, () => select(state));
}

export function whenChanged<T>(select: (state: State) => T, react: () => void): void {
  let last = select(state);
  subscribe(() => {
    if (select(state) === last) return;
    last = select(state);
    react();
  });
}

export const isDirty = (s: State) => s.draft !== s.saved;
export const holdsLock = (s: State) =>
  s.workflow.checkedOutByUserId === page.userId && s.workflow.capabilities.canEdit;
export const isEditable = (s: State) => holdsLock(s) && s.tab === "editor";

export function shownDefinition(s: State): Definition {
  return s.tab === "editor" ? s.draft.definition : (s.watched?.definition ?? EMPTY_GRAPH);
}

export function shownGraph(s: State): Definition {
  return graphAt(shownDefinition(s), s.scope) ?? EMPTY_GRAPH;
}

export const shownNode = (s: State, id: string) => nodesById(shownGraph(s)).get(id);

/** The watched run, if it ran the graph that is on the canvas. */
export function shownRun(s: State): WatchedRun | null {
  return isSameScope(s.watched?.run.scope ?? [], s.scope) ? s.watched : null;
}

export function selectedNode(s: State): DefinitionNode | undefined {
  const [id] = s.selection.nodes;
  return id !== undefined && s.selection.nodes.size === 1 ? shownNode(s, id) : undefined;
}

export function isTrigger(s: State, node: DefinitionNode): boolean {
  const category = s.types[typeOf(node)]?.category;
  return category ? category === "trigger" : typeOf(node).endsWith("Trigger");
}

const NO_PROBLEMS: PlacedProblem[] = [];

export function problemsOf(s: State, kind: "node" | "edge", id: string): PlacedProblem[] {
  return (s.tab === "editor" && s.problemsBySubject.get(keyOf(s.scope, kind, id))) || NO_PROBLEMS;
}
