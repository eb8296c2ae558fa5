/**
 * Unsaved work is kept in the browser, so that the history holds only the versions that people saved.
 * Each page that is opened writes an entry of its own, and offers those of other pages.
 */
import { request } from "../api";
import { readDefinition } from "../model/layout";
import { say } from "./feedback";
import { resumeFollowing, unfollowedAsText } from "./following";
import { change } from "./history";
import { page } from "./server";
import { holdsLock, isDirty, NO_SELECTION, state, type Unsaved, update, whenChanged } from "./store";

// The admin's sign-out.js knows both.
const PREFIX = `nodepilot.unsaved.${page.userId}.${page.workflowId}`;
const SIGNED_OUT_AT = "nodepilot.signedOutAt";
const PAUSE_MILLISECONDS = 400;

const newKey = () => `${PREFIX}.${Math.random().toString(36).slice(2)}`;
let ownKey = newKey();
let knownSignOut: string | null = null;
let timer: number | undefined;

const hasWork = () => isDirty(state) || state.unapplied.size > 0;
const hasSignedOut = () => localStorage.getItem(SIGNED_OUT_AT) !== knownSignOut;

export function draftForServer(): Pick<Unsaved, "name" | "description" | "definitionJson"> {
  const { name, description, definition } = state.draft;
  return { name, description, definitionJson: JSON.stringify(definition) };
}

function keep(): void {
  clearTimeout(timer);
  timer = undefined;
  try {
    if (hasWork() && !hasSignedOut()) {
      const unsaved = { ...draftForServer(), basedOn: state.basedOn, keptAt: new Date().toISOString() };
      const pending = { unapplied: [...state.unapplied], unfollowedJson: unfollowedAsText() };
      localStorage.setItem(ownKey, JSON.stringify({ ...unsaved, ...pending }));
      // By this, the tab knows its own work after a reload.
      sessionStorage.setItem(PREFIX, ownKey);
    } else localStorage.removeItem(ownKey);
    update({ isKeptInBrowser: !hasSignedOut() });
  } catch {
    update({ isKeptInBrowser: false });
  }
}

function read(key: string): Unsaved | null {
  try {
    const unsaved: Unsaved | null = JSON.parse(localStorage.getItem(key) ?? "null");
    return unsaved && readDefinition(unsaved.definitionJson) && unsaved;
  } catch {
    return null;
  }
}

/** Those of the entries that still exist. */
function offer(keys: Iterable<string>): void {
  const found = [...keys].flatMap((key) => {
    const unsaved = read(key);
    return unsaved ? [[key, unsaved] as const] : [];
  });
  found.sort(([, a], [, b]) => (b.keptAt ?? "").localeCompare(a.keptAt ?? ""));
  update({ leftOvers: new Map(found) });
}

export function dropLeftOver(key: string): void {
  localStorage.removeItem(key);
  offer(state.leftOvers.keys());
}

/** Changes that are on the canvas trade places with it, and are offered in turn. */
export function restoreLeftOver(key: string): void {
  const leftOver = read(key);
  const definition = leftOver && readDefinition(leftOver.definitionJson);
  if (!definition) return;
  keep();
  offer([...state.leftOvers.keys(), ownKey]);
  ownKey = newKey();
  const { name, description, definitionJson, unapplied = [], unfollowedJson = "[]" } = leftOver;
  const own = draftForServer();
  const differs =
    name !== own.name || description !== own.description || definitionJson !== own.definitionJson;
  if (differs) {
    change({ name, description, definition });
    resumeFollowing(unfollowedJson);
  }
  // With the form closed, a banner leads to each text.
  if (unapplied.length) update({ selection: NO_SELECTION });
  update({ unapplied: new Map(unapplied.map(([at, each]) => [at, { ...each, isShown: false }])) });
  dropLeftOver(key);
  keep();
  say(`Your unsaved changes are back.${differs ? " Undo drops them." : ""}`);
}

function offerEarlierWork(): void {
  knownSignOut = localStorage.getItem(SIGNED_OUT_AT);
  offer(Object.keys(localStorage).filter((key) => key.startsWith(PREFIX)));
  const earlier = sessionStorage.getItem(PREFIX) ?? "";
  if (state.leftOvers.get(earlier)?.basedOn === state.basedOn && holdsLock(state)) restoreLeftOver(earlier);
}

function noticeOtherTab({ key }: StorageEvent): void {
  if (key === SIGNED_OUT_AT) update({ trouble: "signedOut" });
  // What another tab restores or discards is still unsaved here.
  if (key === SIGNED_OUT_AT || key === ownKey) keep();
  else if (key && state.leftOvers.has(key)) offer(state.leftOvers.keys());
}

/** Not if it is somebody else who has signed in. */
async function keepAgainAfterSignIn(): Promise<void> {
  if (state.trouble || !hasSignedOut()) return;
  const signOut = localStorage.getItem(SIGNED_OUT_AT);
  const me = await request<{ id: string }>("GET", "/api/auth/me").catch(() => null);
  if (me?.id === page.userId) knownSignOut = signOut;
  keep();
}

export function keepUnsavedWork(): void {
  try {
    offerEarlierWork();
  } catch {
    // The browser's settings forbid storage.
    update({ isKeptInBrowser: false });
  }
  const keepSoon = () => {
    clearTimeout(timer);
    timer = setTimeout(keep, PAUSE_MILLISECONDS);
  };
  whenChanged((s) => isDirty(s) && s.draft, keepSoon);
  whenChanged((s) => s.unapplied, keepSoon);
  whenChanged((s) => s.basedOn, keep);
  whenChanged((s) => s.trouble, keepAgainAfterSignIn);
  addEventListener("storage", noticeOtherTab);
  // A phone ends a page in the background without `beforeunload`.
  document.addEventListener("visibilitychange", () => timer !== undefined && keep());
  addEventListener("beforeunload", (event) => {
    if (timer !== undefined) keep();
    if (hasWork() && !state.isKeptInBrowser) event.preventDefault();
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
