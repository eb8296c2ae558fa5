import { useEffect, useState } from "react";
import { messageOf, request } from "../api";

/** Asks again when `path` or `revision` changes. The last answer stays until the next one is there. */
export function useAnswer<T>(path: string | null, revision?: unknown): { answer?: T; error?: string } {
  const [result, setResult] = useState<{ answer?: T; error?: string }>({});
  useEffect(() => {
    if (path === null) return;
    let isWanted = true;
    request<T>("GET", path).then(
      (answer) => isWanted && setResult({ answer }),
      (error) => isWanted && setResult((last) => ({ ...last, error: messageOf(error) })),
    );
    return () => {
      isWanted = false;
    };
  }, [path, revision]);
  return result;
}

/** A number that rises at this interval while the page is visible. */
export function useTicks(milliseconds: number, isOn = true): number {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    if (!isOn) return;
    const timer = setInterval(() => document.hidden || setTicks((count) => count + 1), milliseconds);
    return () => clearInterval(timer);
  }, [milliseconds, isOn]);
  return ticks;
}
