import type { ControlProps } from "../context";
import { CodeEditor } from "../inputs/CodeEditor";
import { useEntry } from "../inputs/entry";

/** Any value as JSON. */
export function JsonControl(props: ControlProps) {
  const { shape, value, label, labelling } = props;
  const { entry, enter, note } = useEntry(props);
  return (
    <CodeEditor
      language="json"
      label={label}
      labelling={note ? { ...labelling, "aria-invalid": true } : labelling}
      text={entry?.text ?? JSON.stringify(value, null, 2) ?? ""}
      takesTemplates={shape.takesTemplates}
      onText={(text) => enter({ type: "json", text }, true)}
    >
      {note}
    </CodeEditor>
  );
}
