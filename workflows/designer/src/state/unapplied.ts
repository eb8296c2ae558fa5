/**
 * Text in a form that cannot be read as its type, and so is not in the definition. It outlives the form, and
 * nothing is saved until it is mended or discarded.
 */
import { state, type Unapplied, update } from "./store";

export function setUnapplied(key: string, unapplied: Unapplied | undefined): void {
  if (!unapplied && !state.unapplied.has(key)) return;
  const all = new Map(state.unapplied);
  if (unapplied) all.set(key, unapplied);
  else all.delete(key);
  update({ unapplied: all });
}

export function markShown(key: string, isShown: boolean): void {
  const unapplied = state.unapplied.get(key);
  if (unapplied) setUnapplied(key, { ...unapplied, isShown });
}

export function unappliedInWords({ label, subject, error }: Unapplied): string {
  return `What you typed into “${label}” of ${subject.id} is not applied. ${error}`;
}

export function requireAllApplied(): void {
  const [first] = state.unapplied.values();
  if (first) throw new Error(`Mend or discard this first: ${unappliedInWords(first)}`);
}
