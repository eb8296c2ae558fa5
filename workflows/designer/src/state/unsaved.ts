/** Unsaved work is kept in the browser, so that the history holds only the versions that people saved. */
import { readDefinition } from "../model/layout";
import { say } from "./feedback";
import { change } from "./history";
import { page } from "./server";
import { holdsLock, isDirty, state, type Unsaved, update, whenChanged } from "./store";

const KEY = `nodepilot.unsaved.${page.userId}.${page.workflowId}`;
const PAUSE_MILLISECONDS = 400;
let timer: number | undefined;

export function draftForServer(): Omit<Unsaved, "basedOn"> {
  const { name, description, definition } = state.draft;
  return { name, description, definitionJson: JSON.stringify(definition) };
}

function keep(): void {
  clearTimeout(timer);
  timer = undefined;
  try {
    if (isDirty(state))
      localStorage.setItem(KEY, JSON.stringify({ ...draftForServer(), basedOn: state.basedOn }));
    else if (!state.leftOver) localStorage.removeItem(KEY);
    update({ isKeptInBrowser: true });
  } catch {
    update({ isKeptInBrowser: false });
  }
}

function read(): Unsaved | null {
  try {
    const unsaved: Unsaved | null = JSON.parse(localStorage.getItem(KEY) ?? "null");
    return unsaved && readDefinition(unsaved.definitionJson) && unsaved;
  } catch {
    return null;
  }
}

export function restoreLeftOver(): void {
  const { leftOver } = state;
  const definition = leftOver && readDefinition(leftOver.definitionJson);
  if (!definition) return;
  update({ leftOver: null });
  change({ name: leftOver.name, description: leftOver.description, definition });
  say("Your unsaved changes are back. Undo drops them.");
}

export function dropLeftOver(): void {
  update({ leftOver: null });
  keep();
}

export function keepUnsavedWork(): void {
  update({ leftOver: read() });
  if (state.leftOver?.basedOn === state.basedOn && holdsLock(state)) restoreLeftOver();
  // A tab without changes of its own must leave those of another tab alone.
  whenChanged(
    (s) => isDirty(s) && s.draft,
    () => {
      clearTimeout(timer);
      timer = setTimeout(keep, PAUSE_MILLISECONDS);
    },
  );
  addEventListener("beforeunload", (event) => {
    if (timer !== undefined) keep();
    if (state.unapplied.size || (isDirty(state) && !state.isKeptInBrowser)) event.preventDefault();
  });
}

export function download(name: string, definitionJson: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([definitionJson], { type: "application/json" }));
  link.download = `${name}.json`;
  link.click();
  URL.revokeObjectURL(link.href);
}

export const downloadDraft = () => download(state.draft.name, draftForServer().definitionJson);
