/** The server's validator sees the draft a moment after each change. */
import { ApiError, request } from "../api";
import { shapeOf, withLabels } from "../forms/shape";
import { nodeAt, typeOf } from "../model/graph";
import { bySubject, type PlacedProblem, place } from "../model/problems";
import type { Problem } from "../types";
import { noteTrouble } from "./feedback";
import { DESIGNER_API } from "./server";
import { state, update, whenChanged } from "./store";

const PAUSE_MILLISECONDS = 400;

function inFormWords(problem: PlacedProblem): PlacedProblem {
  const node = nodeAt(state.draft.definition, problem.scope, problem.node ?? "");
  const type = node && problem.code === "invalid-config" && state.types[typeOf(node)];
  return type ? { ...problem, message: withLabels(problem.message, shapeOf(type.schema)) } : problem;
}

async function validate(): Promise<void> {
  const { definition } = state.draft;
  let found: Problem[];
  try {
    found = await request("POST", `${DESIGNER_API}/validate`, { definitionJson: JSON.stringify(definition) });
  } catch (error) {
    if (noteTrouble(error) || !(error instanceof ApiError)) return;
    found = [
      { level: "broken", code: "unchecked", message: error.message, node: null, edge: null, field: null },
    ];
  }
  if (definition !== state.draft.definition) return;
  const problems = found.map((problem) => inFormWords(place(problem, definition)));
  update({ problems, problemsBySubject: bySubject(problems) });
}

export function keepValidating(): void {
  // Problems quote the config, which is for editors only.
  if (!state.workflow.capabilities.canEdit) return;
  let timer = setTimeout(validate);
  const soon = () => {
    clearTimeout(timer);
    timer = setTimeout(validate, PAUSE_MILLISECONDS);
  };
  whenChanged((s) => s.draft.definition, soon);
  whenChanged((s) => s.trouble === null, soon);
}
