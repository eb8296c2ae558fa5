import { type AriaAttributes, type ComponentProps, cloneElement, type ReactElement, useId } from "react";
import { type Entry, VALUE_TYPES, type ValueType, withType } from "../model/entries";

interface FieldProps {
  label: string;
  hint?: string;
  /** Why the value was not taken. */
  refusal?: string;
  children: ReactElement<AriaAttributes & { id?: string }>;
}

export function Field({ label, hint, refusal, children }: FieldProps) {
  const id = useId();
  return (
    <div className="np-labelled">
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, {
        id,
        "aria-describedby": `${id}-refusal ${id}-hint`,
        "aria-invalid": !!refusal,
      })}
      {refusal && (
        <small id={`${id}-refusal`} className="np-refusal" role="alert">
          {refusal}
        </small>
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

interface SelectProps extends ComponentProps<"select"> {
  /** Each is a value, or a value and its label. */
  options: (string | [string, string])[];
  onChoose?: (value: string) => void;
}

export function Select({ options, onChoose, ...rest }: SelectProps) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  return (
    <select onChange={({ target }) => onChoose?.(target.value)} {...rest}>
      {pairs.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

interface TypeProps {
  /** Of the value. */
  label: string;
  entry: Entry;
  onChange: (entry: Entry) => void;
  disabled?: boolean;
  /** The text is one template, and so takes that value's type in a run. */
  isTemplate?: boolean;
}

export function TypeSelect({ label, entry, onChange, disabled, isTemplate }: TypeProps) {
  return (
    <Select
      className="np-type-select"
      aria-label={`Type of ${label}`}
      value={entry.type}
      disabled={disabled}
      options={Object.entries(isTemplate ? { ...VALUE_TYPES, text: "Template" } : VALUE_TYPES)}
      onChoose={(type) => onChange(withType(entry, type as ValueType))}
    />
  );
}
