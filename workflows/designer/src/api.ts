/** Calls to the server, as the user who is signed in to the admin. */
import { parseJson } from "./model/json";

/** CodeMirror needs it for its styles: `EditorView.cspNonce.of(cspNonce)`. */
export const cspNonce = document.querySelector<HTMLScriptElement>("script[nonce]")?.nonce ?? "";

/** `status` is 0 when the server could not be reached. `problem` is the whole problem+json body. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    detail: string,
    readonly problem: Record<string, unknown> = {},
  ) {
    super(detail);
  }
}

/** Read for each request, because signing in again in another tab replaces it. */
export function csrfToken(): string {
  return document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1] ?? "";
}

/** `path` starts with /api/. */
export async function request<T>(method: string, path: string, body?: unknown): Promise<T> {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": csrfToken() };
  let response: Response;
  try {
    response = await fetch(path, { method, headers, body: body === undefined ? null : JSON.stringify(body) });
  } catch {
    throw new ApiError(0, "The server cannot be reached.");
  }
  if (response.ok) {
    const text = await response.text();
    return (text ? parseJson(text) : undefined) as T;
  }
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(response.status, problem.detail ?? `The server answered ${response.status}.`, problem);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
