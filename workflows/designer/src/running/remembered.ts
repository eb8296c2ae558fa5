import { useReducer } from "react";

const remembered = new Map<string, unknown>();

/** Like `useState`, but what was entered is still there after a look at another tab or step. */
export function useRemembered<T>(key: unknown[], initial: T): [T, (value: T) => void] {
  const [, render] = useReducer((count: number) => count + 1, 0);
  const name = JSON.stringify(key);
  const remember = (value: T) => {
    remembered.set(name, value);
    render();
  };
  return [remembered.has(name) ? (remembered.get(name) as T) : initial, remember];
}
