/**
 * A rename, a paste or a deletion shows at once. The server, which knows every form of reference, then makes
 * the references follow. If anything else would change, the user is asked, and nothing is saved until then.
 */
import { ApiError, request } from "../api";
import { parseJson } from "../model/json";
import { merged } from "../model/merging";
import type { Definition } from "../types";
import { noteTrouble } from "./feedback";
import { DESIGNER_API } from "./server";
import { type State, state, type Unfollowed, update, whenChanged } from "./store";

/** A name is followed once it is typed to its end, since it may pass through other names on the way. */
let typing: { field: Element; edit: Unfollowed } | null = null;
let underWay: Promise<void> = Promise.resolve();

const unfollowed = (s: State = state) => s.draft.unfollowed ?? [];
export const isRespelling = () => unfollowed().some((edit) => !edit.isRewiring);
const isFollowing = () => unfollowed().length > 0;
export const surprisesOf = (s: State) => unfollowed(s)[0]?.answer?.surprises;

function setUnfollowed(edits: Unfollowed[], definition = state.draft.definition): void {
  update({ draft: { ...state.draft, definition, unfollowed: edits } });
}

/** `change` edits the draft. */
export function followed(change: () => void, about: Pick<Unfollowed, "copies" | "isRewiring"> = {}): void {
  const { draft: start, past } = state;
  change();
  const after = state.draft.definition;
  if (after === start.definition) return;
  const field = document.activeElement?.closest(".form :is(input, textarea, [contenteditable])");
  const last = unfollowed().at(-1);
  const goesOn = last && typing?.edit === last && typing.field === field && last.after === start.definition;
  const edit = goesOn ? { ...last, after } : { start, past, before: start.definition, after, ...about };
  typing = field ? { field, edit } : null;
  setUnfollowed([...unfollowed().slice(0, goesOn ? -1 : undefined), edit]);
}

/** What must outlive the page, so that a restored draft's references still follow. */
export function unfollowedAsText(): string {
  return JSON.stringify(
    unfollowed().map(({ before, after, copies, isRewiring }) => ({ before, after, copies, isRewiring })),
  );
}

export function resumeFollowing(text: string): void {
  const edits: Unfollowed[] = [];
  for (const edit of parseJson(text) as unknown as Unfollowed[]) {
    const start = { ...state.draft, definition: edit.before, unfollowed: [...edits] };
    edits.push({ ...edit, start, past: state.past });
  }
  setUnfollowed(edits);
}

async function ask({ before, after, copies }: Unfollowed): Promise<NonNullable<Unfollowed["answer"]>> {
  const body = { beforeJson: JSON.stringify(before), definitionJson: JSON.stringify(after), copies };
  try {
    const answer = await request<{ definitionJson: string; surprises: string[] }>(
      "POST",
      `${DESIGNER_API}/follow`,
      body,
    );
    return { definition: parseJson(answer.definitionJson) as Definition, surprises: answer.surprises };
  } catch (error) {
    if (noteTrouble(error) || !(error instanceof ApiError)) throw error;
    return { definition: after, surprises: [`The references could not be checked. ${error.message}`] };
  }
}

async function followAll(): Promise<void> {
  for (let [edit] = unfollowed(); edit && !edit.answer && edit !== typing?.edit; [edit] = unfollowed()) {
    const answer = await ask(edit);
    if (unfollowed()[0] !== edit) continue;
    if (answer.surprises.length) setUnfollowed(unfollowed().with(0, { ...edit, answer }));
    else accept(edit, answer.definition);
  }
}

function accept({ after }: Unfollowed, respelled: Definition): void {
  const follow = (definition: Definition) => merged(after, respelled, definition);
  const later = unfollowed()
    .slice(1)
    .map((edit) => {
      const moved = { ...edit, before: follow(edit.before), after: follow(edit.after) };
      if (typing?.edit === edit) typing.edit = moved;
      return moved;
    });
  const isLatest = unfollowed().at(-1)?.after === state.draft.definition;
  setUnfollowed(later, (isLatest && later.at(-1)?.after) || follow(state.draft.definition));
}

function follow(): Promise<void> {
  underWay = underWay.then(followAll, followAll);
  return underWay;
}

/** Before the draft is saved or copied from. */
export async function requireFollowed(): Promise<void> {
  typing = null;
  await follow();
  if (isFollowing()) throw new Error("First say whether to keep your last change.");
}

export function keepChange(): void {
  const [edit] = unfollowed();
  if (edit?.answer) accept(edit, edit.answer.definition);
}

/** Redo brings it back, with whatever was changed after it. */
export function takeChangeBack(): void {
  const [edit] = unfollowed();
  if (edit) update({ draft: edit.start, past: edit.past, future: [state.draft] });
}

export function keepFollowing(): void {
  // The banner explains a failure, and the next try comes when the banner goes.
  const soon = () => void follow().catch(() => {});
  const stopTyping = () => {
    typing = null;
    soon();
  };
  whenChanged((s) => s.draft.unfollowed, soon);
  whenChanged((s) => s.trouble === null, soon);
  whenChanged((s) => s.selection, stopTyping);
  addEventListener("focusout", stopTyping);
  soon();
}
