import { messageOf } from "../../api";
import type { ControlProps } from "../context";
import { CodeEditor } from "../inputs/CodeEditor";
import { useDraft } from "../inputs/draft";
import type { Value } from "../json";

/** Any value as JSON. The last valid text stays in force while the text is not. */
export function JsonControl({ shape, value, path, label, labelling, onChange }: ControlProps) {
  const [draft, setDraft] = useDraft<{ text: string; error?: string }>(value);

  function onText(text: string) {
    let parsed: Value;
    try {
      parsed = text.trim() ? JSON.parse(text) : undefined;
    } catch (error) {
      return setDraft({ text, error: messageOf(error) }, value);
    }
    setDraft({ text }, parsed);
    onChange(parsed, path);
  }

  return (
    <CodeEditor
      language="json"
      label={label}
      labelling={draft?.error ? { ...labelling, "aria-invalid": true } : labelling}
      text={draft?.text ?? JSON.stringify(value, null, 2) ?? ""}
      takesTemplates={shape.takesTemplates}
      onText={onText}
    >
      {draft?.error && (
        <p className="form-note" role="status" data-error>
          Not applied, because it is not JSON yet. {draft.error}
        </p>
      )}
    </CodeEditor>
  );
}
