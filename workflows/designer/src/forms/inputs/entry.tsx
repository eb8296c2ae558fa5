import { useEffect, useState } from "react";
import { type Entry, readEntry } from "../../model/entries";
import type { Value } from "../../model/json";
import { useDesigner } from "../../state/store";
import { markShown, setUnapplied } from "../../state/unapplied";
import { type FieldProps, useForm } from "../context";
import { isWithin } from "../Problems";

export function useUnapplied(path: string) {
  const { subject } = useForm();
  const key = JSON.stringify([subject, path]);
  return { key, unapplied: useDesigner((s) => (s.tab === "editor" ? s.unapplied.get(key) : undefined)) };
}

export function useHasUnapplied(paths: string[]): boolean {
  const subject = JSON.stringify(useForm().subject);
  return [...useDesigner((s) => s.unapplied).values()].some(
    (each) =>
      JSON.stringify(each.subject) === subject && paths.some((path) => isWithin({ field: each.path }, path)),
  );
}

/** For the control that shows the unapplied text of this path. */
export function useHeld(path: string, label: string) {
  const { subject } = useForm();
  const { key, unapplied } = useUnapplied(path);
  const isUnapplied = unapplied !== undefined;
  useEffect(() => {
    if (!isUnapplied) return;
    markShown(key, true);
    return () => markShown(key, false);
  }, [key, isUnapplied]);
  return {
    unapplied,
    hold: (entry: Entry, error: string) =>
      setUnapplied(key, { subject, path, label, entry, error, isShown: true }),
    release: () => setUnapplied(key, undefined),
  };
}

/** For a control whose text must be read as a type. `entry` is undefined until someone types. */
export function useEntry({ value, path, label, onChange }: FieldProps) {
  const { unapplied, hold, release } = useHeld(path, label);
  const [draft, setDraft] = useDraft<Entry>(value);

  /** With `mayBeBlank`, blank text leaves the key out. */
  function enter(entry: Entry, mayBeBlank = false) {
    const { value: read, error } = readEntry(entry);
    if (error && (entry.text.trim() || !mayBeBlank)) return hold(entry, error);
    release();
    setDraft(entry, read);
    onChange(read, path);
  }

  function discard() {
    release();
    setDraft(undefined);
  }

  const note = unapplied && (
    <p className="form-note" role="status" data-error>
      Not applied. {unapplied.error}{" "}
      <button type="button" className="np-link-button" onClick={discard}>
        Discard it
      </button>
    </p>
  );
  return { entry: unapplied?.entry ?? draft, enter, note };
}

/**
 * What someone typed, where the stored value cannot give it back: half a JSON text, a name for an id.
 * It lapses when the value changes from elsewhere, as by undo.
 */
export function useDraft<T>(value: Value): [T | undefined, (draft: T | undefined, stored?: Value) => void] {
  const [held, hold] = useState<{ draft: T | undefined; stored: string | undefined }>();
  const draft = held?.stored === JSON.stringify(value) ? held?.draft : undefined;
  return [draft, (draft, stored) => hold({ draft, stored: JSON.stringify(stored) })];
}
