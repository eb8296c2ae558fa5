/** Each command once, for its key, its button, the menu and the list of shortcuts. */
import {
  ArrowRight,
  Ban,
  BoxSelect,
  CircleDot,
  ClipboardPaste,
  Copy,
  CopyPlus,
  Group,
  Keyboard,
  type LucideIcon,
  Maximize,
  Network,
  Play,
  Plus,
  Redo2,
  Repeat,
  Save,
  Scissors,
  Search,
  SlidersHorizontal,
  StickyNote,
  Trash2,
  TriangleAlert,
  Undo2,
  ZoomIn,
  ZoomOut,
} from "lucide-react";
import { fitAll, focusSelection, pointerOrMiddle, toCanvas, zoomIn, zoomOut } from "./canvas/view";
import { bodyOf, boundsOf, boxOf, isStep, nodesById } from "./model/graph";
import { tidy } from "./model/layout";
import type { Outcome } from "./model/links";
import { GRID, toggle } from "./model/nodes";
import {
  addNote,
  centred,
  copySelection,
  groupSelection,
  openBody,
  openPanel,
  paste,
  removeSelection,
  select,
  usualInsertion,
} from "./state/editing";
import { attempt } from "./state/feedback";
import { isRespelling, requireFollowed } from "./state/following";
import { edit, redo, undo } from "./state/history";
import { askToRun } from "./state/runs";
import {
  holdsLock,
  isEditable,
  type State,
  selectedNode,
  shownGraph,
  shownNode,
  state,
  update,
} from "./state/store";
import { save } from "./state/workflow";

export interface Command {
  label: string;
  icon: LucideIcon;
  /** "Mod" is Ctrl, or ⌘ on a Mac. The first one is shown. */
  keys: string[];
  isPossible?: (state: State) => boolean;
  run: () => unknown;
  /** Its key also works in a text field. */
  whileTyping?: true;
  /** The browser turns its key into a clipboard event. */
  isClipboard?: true;
}

const selectedNodes = (s: State) => [...s.selection.nodes].flatMap((id) => shownNode(s, id) ?? []);
const hasNodes = (s: State) => selectedNodes(s).length > 0;
const editsNodes = (s: State) => isEditable(s) && hasNodes(s);
const editsSteps = (s: State) => isEditable(s) && selectedNodes(s).some(isStep);
const editsEdges = (s: State) => isEditable(s) && s.selection.edges.size > 0;
const editsOneStep = (s: State) => editsSteps(s) && s.selection.nodes.size === 1;

// Only a secure origin may use the clipboard outside of a key press.
let lastCopy = "";

export function copy(): string {
  lastCopy = copySelection();
  return lastCopy;
}

function copyFromMenu(): void {
  const text = copy();
  navigator.clipboard?.writeText(text).catch(() => {});
}

async function duplicate(): Promise<void> {
  if (isRespelling() && !(await attempt(requireFollowed))) return;
  const { x, y, height } = boundsOf(selectedNodes(state).map((node) => boxOf(shownGraph(state), node)));
  paste(copySelection(), { x, y: y + height + 3 * GRID });
}

function askForTarget(outcome: Outcome): void {
  update({ dialog: { kind: "connect", source: selectedNode(state)?.id ?? "", outcome } });
}

const COMMANDS = {
  add: {
    label: "Add a step",
    icon: Plus,
    keys: ["A"],
    isPossible: isEditable,
    run: () => {
      const insertion = usualInsertion();
      const at = state.menu && !insertion.after ? centred(toCanvas(state.menu)) : undefined;
      update({ dialog: { kind: "add", insertion: { ...insertion, at } } });
    },
  },
  connect: {
    label: "Connect to…",
    icon: ArrowRight,
    keys: ["C"],
    isPossible: editsOneStep,
    run: () => askForTarget("success"),
  },
  connectFailure: {
    label: "On failure, connect to…",
    icon: TriangleAlert,
    keys: ["Shift+C"],
    isPossible: editsOneStep,
    run: () => askForTarget("failed"),
  },
  settings: {
    label: "Go to the side panel",
    icon: SlidersHorizontal,
    keys: ["E", "F2"],
    isPossible: (s) => hasNodes(s) || s.selection.edges.size > 0,
    run: () => {
      openPanel();
      document.querySelector<HTMLElement>(".np-inspector-body")?.focus();
    },
  },
  body: {
    label: "Open the loop's body",
    icon: Repeat,
    keys: ["O"],
    isPossible: (s) => bodyOf(selectedNode(s)) !== null,
    run: () => openBody(selectedNode(state)?.id ?? ""),
  },
  disable: {
    label: "Disable or enable",
    icon: Ban,
    keys: ["D"],
    isPossible: (s) => editsSteps(s) || editsEdges(s),
    run: () => edit((graph) => toggle(graph, state.selection, "disabled")),
  },
  breakpoint: {
    label: "Set or clear a breakpoint",
    icon: CircleDot,
    keys: ["B"],
    isPossible: editsSteps,
    run: () => edit((graph) => toggle(graph, state.selection, "breakpoint")),
  },
  group: { label: "Group", icon: Group, keys: ["G"], isPossible: editsNodes, run: groupSelection },
  note: {
    label: "Add a sticky note",
    icon: StickyNote,
    keys: ["N"],
    isPossible: isEditable,
    run: () => addNote(centred(pointerOrMiddle())),
  },
  copy: {
    label: "Copy",
    icon: Copy,
    keys: ["Mod+C"],
    isClipboard: true,
    isPossible: hasNodes,
    run: copyFromMenu,
  },
  cut: {
    label: "Cut",
    icon: Scissors,
    keys: ["Mod+X"],
    isClipboard: true,
    isPossible: editsNodes,
    run: () => {
      copyFromMenu();
      removeSelection();
    },
  },
  paste: {
    label: "Paste",
    icon: ClipboardPaste,
    keys: ["Mod+V"],
    isClipboard: true,
    isPossible: (s) => isEditable(s) && lastCopy !== "",
    run: () => paste(lastCopy, pointerOrMiddle()),
  },
  duplicate: { label: "Duplicate", icon: CopyPlus, keys: ["Mod+D"], isPossible: editsNodes, run: duplicate },
  remove: {
    label: "Delete",
    icon: Trash2,
    keys: ["Delete", "Backspace"],
    isPossible: (s) => editsNodes(s) || editsEdges(s),
    run: () => {
      removeSelection();
      focusSelection();
    },
  },
  selectAll: {
    label: "Select all",
    icon: BoxSelect,
    keys: ["Mod+A"],
    run: () => select(nodesById(shownGraph(state)).keys()),
  },
  undo: {
    label: "Undo",
    icon: Undo2,
    keys: ["Mod+Z"],
    isPossible: (s) => isEditable(s) && s.past.length > 0,
    run: undo,
  },
  redo: {
    label: "Redo",
    icon: Redo2,
    keys: ["Mod+Shift+Z", "Mod+Y"],
    isPossible: (s) => isEditable(s) && s.future.length > 0,
    run: redo,
  },
  tidy: {
    label: "Tidy up",
    icon: Network,
    keys: ["T"],
    isPossible: (s) => isEditable(s) && shownGraph(s).nodes.length > 0,
    run: () => {
      edit(tidy);
      fitAll();
    },
  },
  find: {
    label: "Find a step",
    icon: Search,
    keys: ["F", "/"],
    run: () => update({ dialog: { kind: "find" } }),
  },
  fit: { label: "Show everything", icon: Maximize, keys: ["1"], run: fitAll },
  zoomIn: { label: "Zoom in", icon: ZoomIn, keys: ["+", "="], run: zoomIn },
  zoomOut: { label: "Zoom out", icon: ZoomOut, keys: ["-"], run: zoomOut },
  save: { label: "Save", icon: Save, keys: ["Mod+S"], whileTyping: true, isPossible: holdsLock, run: save },
  run: {
    label: "Run",
    icon: Play,
    keys: ["Mod+Enter"],
    whileTyping: true,
    isPossible: (s) => holdsLock(s) || (s.workflow.isEnabled && s.workflow.capabilities.canRun),
    run: () => askToRun({ draft: holdsLock(state), debug: false }),
  },
  shortcuts: {
    label: "Keyboard shortcuts",
    icon: Keyboard,
    keys: ["?"],
    run: () => update({ dialog: { kind: "shortcuts" } }),
  },
} satisfies Record<string, Command>;

export type CommandName = keyof typeof COMMANDS;
export const commands: Record<CommandName, Command> = COMMANDS;

export const isPossible = (command: Command, s: State) => command.isPossible?.(s) ?? true;

export function keyOf(command: Command): string {
  return (command.keys[0] ?? "").replace("Mod+", navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl+");
}
