/** The controls for text, numbers, switches and choices. */
import { Eye, EyeOff } from "lucide-react";
import { useState } from "react";
import { readEntry } from "../../model/entries";
import { asBoolean, asText, isBlank, isListOrObject, isNumber, sameText, type Value } from "../../model/json";
import { Select } from "../../parts/inputs";
import { type ControlProps, useForm } from "../context";
import { CodeEditor } from "../inputs/CodeEditor";
import { TextInput, type TextInputProps } from "../inputs/TextInput";
import { IconButton } from "../parts";
import { choiceLabel } from "../shape";

/** Only where the text comes back as typed: "007" stays text, which the server reads as a number too. */
function typed(text: string): Value {
  if (text === "true" || text === "false") return text === "true";
  const { value } = readEntry({ type: "number", text });
  return asText(value) === text ? value : text;
}

export function textProps({ shape, value, path, labelling, onChange }: ControlProps): TextInputProps {
  const fallback = isListOrObject(shape.default) ? "" : asText(shape.default);
  return {
    labelling,
    text: asText(value),
    placeholder: shape.nullable && shape.kind === "text" && value === "" ? "(empty text)" : fallback,
    takesTemplates: shape.takesTemplates,
    onText: (text) => onChange(text || undefined, path),
  };
}

export function TextControl(props: ControlProps) {
  const { shape, value, path, label, labelling, onChange } = props;
  const { readOnly } = useForm();
  const [wasTyped] = useState(isNumber(value) || typeof value === "boolean");
  const text = textProps(props);
  if (shape.kind === "number" || (shape.kind === "any" && wasTyped)) {
    text.onText = (given) => onChange(given ? typed(given) : undefined, path);
  }
  const suggested = shape.kind === "text" ? shape.choices.map(asText) : [];
  const options = suggested.length ? suggested.map((name) => ({ name, value: name })) : undefined;
  // An emptied field leaves its key out, so empty text needs a way of its own where the two differ.
  const lacksText =
    shape.kind === "text" && shape.nullable && value === undefined && labelling["aria-invalid"];
  return (
    <>
      {shape.code ? (
        <CodeEditor {...text} language={shape.code} label={label} />
      ) : (
        <TextInput {...text} options={options} />
      )}
      {lacksText && !readOnly && (
        <button type="button" className="form-add" onClick={() => onChange("", path)}>
          Use empty text
        </button>
      )}
    </>
  );
}

export function SecretControl(props: ControlProps) {
  const [isRevealed, reveal] = useState(false);
  const text = textProps(props);
  // The name of a global is no secret.
  const isReference = /^\{\{[\w.-]*\}{0,2}$/.test(text.text);
  return (
    <div className="form-row">
      <TextInput {...text} isHidden={!isRevealed && !isReference} />
      <IconButton
        icon={isRevealed ? EyeOff : Eye}
        label="Reveal"
        aria-pressed={isRevealed}
        onClick={() => reveal(!isRevealed)}
      />
    </div>
  );
}

export function SwitchControl({ shape, value, path, labelling, onChange }: ControlProps) {
  const isOn = asBoolean(isBlank(value) ? shape.default : value) ?? false;
  return (
    <input
      {...labelling}
      type="checkbox"
      role="switch"
      className="form-switch"
      checked={isOn}
      aria-checked={isOn}
      disabled={useForm().readOnly}
      onChange={() => onChange(!isOn, path)}
    />
  );
}

export function ChoiceControl({ shape, value, path, labelling, required, bare, onChange }: ControlProps) {
  const shown = isBlank(value) ? shape.default : value;
  const chosen = shape.choices.find((choice) => sameText(choice, shown));
  const mayBeEmpty = isBlank(shape.default) && !required && !bare;
  const options = shape.choices.map((choice): [string, string] => [
    asText(choice),
    (shape.widget === "inputDefault" ? asText(choice) : choiceLabel(shape, choice)) || "Not set",
  ]);
  if ((chosen === undefined || mayBeEmpty) && !shape.choices.includes("")) {
    options.unshift(["", mayBeEmpty ? "Not set" : "Choose…"]);
  }
  const choiceOf = (text: string) => shape.choices.find((choice) => asText(choice) === text);
  return (
    <Select
      {...labelling}
      value={asText(chosen)}
      disabled={useForm().readOnly}
      options={options}
      onChoose={(text) => onChange(choiceOf(text), path)}
    />
  );
}
