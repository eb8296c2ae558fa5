/** The controls whose text must be read as a type. */
import { entryOf } from "../../model/entries";
import { templatePattern } from "../../model/templates";
import { Select, TypeSelect } from "../../parts/inputs";
import { type ControlProps, useForm } from "../context";
import { CodeEditor } from "../inputs/CodeEditor";
import { useEntry } from "../inputs/entry";
import { TextInput } from "../inputs/TextInput";

/** Any value, with a choice of its type. */
export function ValueControl(props: ControlProps) {
  const { shape, value = "", label } = props;
  const { readOnly } = useForm();
  const { entry = entryOf(value), enter, note } = useEntry(props);
  const { type, text } = entry;
  const isTemplate = shape.takesTemplates && text.match(templatePattern())?.[0] === text;
  const labelling = note ? { ...props.labelling, "aria-invalid": true } : props.labelling;
  const input = {
    labelling,
    text,
    takesTemplates: shape.takesTemplates && type !== "number",
    onText: (typed: string) => enter({ type, text: typed }),
  };
  return (
    <>
      <div className="form-row form-value">
        <TypeSelect
          label={label}
          entry={entry}
          onChange={enter}
          disabled={readOnly}
          isTemplate={isTemplate}
        />
        {(type === "text" || type === "number") && (
          <TextInput {...input} placeholder={input.takesTemplates ? "Text or {{…}}" : ""} />
        )}
        {type === "json" && <CodeEditor {...input} language="json" label={label} />}
        {type === "boolean" && (
          <Select
            {...labelling}
            value={text}
            disabled={readOnly}
            options={["true", "false"]}
            onChoose={input.onText}
          />
        )}
      </div>
      {note}
    </>
  );
}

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
