import { useState } from "react";
import type { Value } from "../../model/json";

/**
 * What someone typed, where the stored value cannot give it back: half a JSON text, a name for an id.
 * It lapses when the value changes from elsewhere, as by undo.
 */
export function useDraft<T>(value: Value): [T | undefined, (draft: T | undefined, stored?: Value) => void] {
  const [held, hold] = useState<{ draft: T | undefined; stored: string | undefined }>();
  const draft = held?.stored === JSON.stringify(value) ? held?.draft : undefined;
  return [draft, (draft, stored) => hold({ draft, stored: JSON.stringify(stored) })];
}
