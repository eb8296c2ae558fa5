/** Changing the draft, with undo and redo. */
import { withGraphAt } from "../model/graph";
import { joinsToAsk } from "../model/joins";
import type { Definition } from "../types";
import { type Content, isEditable, shownGraph, state, update } from "./store";

const MOST_UNDO_STEPS = 200;
const SAME_EDIT_MILLISECONDS = 1500;
let last = { subject: "", at: 0 };

/** Changes of one `subject` in quick succession, such as the letters of a word, are undone together. */
export function change(changes: Partial<Content>, subject = ""): void {
  const { draft, past, saved } = state;
  const isSameEdit = subject && subject === last.subject && Date.now() - last.at < SAME_EDIT_MILLISECONDS;
  last = { subject, at: Date.now() };
  update({
    draft: { ...draft, ...changes },
    past: isSameEdit && draft !== saved ? past : [...past.slice(1 - MOST_UNDO_STEPS), draft],
    future: [],
  });
}

/** Changes the graph that is on the canvas. */
export function edit(apply: (graph: Definition) => Definition, subject = ""): void {
  if (!isEditable(state)) return;
  const before = shownGraph(state);
  const graph = apply(before);
  if (graph === before) return;
  change({ definition: withGraphAt(state.draft.definition, state.scope, graph) }, subject);
  const asked = joinsToAsk(before, graph);
  if (asked.length) update({ joinsToAsk: asked });
}

export function undo(): void {
  const draft = state.past.at(-1);
  last = { subject: "", at: 0 };
  if (draft) update({ draft, past: state.past.slice(0, -1), future: [...state.future, state.draft] });
}

export function redo(): void {
  const draft = state.future.at(-1);
  last = { subject: "", at: 0 };
  if (draft) update({ draft, past: [...state.past, state.draft], future: state.future.slice(0, -1) });
}
