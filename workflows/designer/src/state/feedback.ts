/** Telling the user how a call to the server went. */
import { ApiError, messageOf } from "../api";
import { type State, state, update } from "./store";

export function say(text: string, tone: NonNullable<State["toast"]>["tone"] = "note"): void {
  update({ toast: { text, tone } });
}

/** True if it is a lasting state that a banner explains. */
export function noteTrouble(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  if (error.status === 401) update({ trouble: "signedOut" });
  else if (error.status === 0 || error.status >= 502) update({ trouble: "offline" });
  else return false;
  return true;
}

export function report(error: unknown): void {
  const isSignedOut = noteTrouble(error) && state.trouble === "signedOut";
  say(isSignedOut ? "That did not work, because you are signed out." : messageOf(error), "bad");
}

/** Runs one action at a time, so that a double click saves or starts nothing twice. */
export async function attempt(action: () => Promise<unknown>): Promise<boolean> {
  if (state.isBusy) return false;
  update({ isBusy: true, toast: null });
  try {
    await action();
    return true;
  } catch (error) {
    report(error);
    return false;
  } finally {
    update({ isBusy: false });
  }
}
