import { useEffect, useRef } from "react";

/** Keeps the keyboard's place in a list: in a new row, or at the Add button once a row is gone. */
export function useRowFocus() {
  const list = useRef<HTMLDivElement>(null);
  const wanted = useRef<"added" | "removed" | null>(null);
  useEffect(() => {
    if (!wanted.current) return;
    const rows = list.current?.querySelectorAll(":scope > :is(.form-row, .form-card, .form-clause)") ?? [];
    const fields = [
      ...([...rows].at(-1)?.querySelectorAll<HTMLInputElement>("input, textarea, select") ?? []),
    ];
    if (wanted.current === "added") (fields.find((field) => !field.value) ?? fields[0])?.focus();
    else {
      list.current?.querySelector<HTMLElement>(":scope > .form-add, :scope > .buttons > .form-add")?.focus();
    }
    wanted.current = null;
  });
  function after(change: "added" | "removed") {
    wanted.current = change;
  }
  return { list, after };
}

/** Keys that follow the rows of a JSON list when they move, so that each keeps its editor and its folds. */
export function useRowKeys(length: number) {
  const state = useRef({ keys: [] as number[], next: 0 }).current;
  state.keys.splice(length);
  while (state.keys.length < length) state.keys.push(state.next++);
  return state.keys;
}
