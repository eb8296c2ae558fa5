/** Hooks that read from the server. */
import { useCallback, useEffect, useState } from "react";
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

/** For this long, fields that ask for the same path share one request. */
const FRESH_MS = 3000;

interface Answer<T> {
  data?: T;
  error?: string;
}

const answers = new Map<string, Answer<unknown>>();
const requests = new Map<string, { at: number; done: Promise<unknown> }>();

function fetchUnlessFresh(path: string): Promise<unknown> {
  const last = requests.get(path);
  if (last && Date.now() - last.at < FRESH_MS) return last.done;
  const done = request("GET", path).then(
    (data) => answers.set(path, { data }),
    (error) => answers.set(path, { ...answers.get(path), error: messageOf(error) }),
  );
  requests.set(path, { at: Date.now(), done });
  return done;
}

/** The last answer to a GET, shared by all fields. It is shown at once, while a new one is on its way. */
export function useFetched<T>(path: string | null): Answer<T> & { refresh: () => void } {
  const [, setLatest] = useState<Answer<unknown>>();
  const refresh = useCallback(() => {
    if (path) fetchUnlessFresh(path).then(() => setLatest(answers.get(path)));
  }, [path]);
  useEffect(refresh, [refresh]);
  return { ...(answers.get(path ?? "") as Answer<T> | undefined), refresh };
}
