import { type Entry, VALUE_TYPES, type ValueType, withType } from "../model/entries";

interface Props {
  /** Of the value. */
  label: string;
  entry: Entry;
  onChange: (entry: Entry) => void;
  disabled?: boolean;
  /** The text is one template, and so takes that value's type in a run. */
  isTemplate?: boolean;
}

export function TypeSelect({ label, entry, onChange, disabled, isTemplate }: Props) {
  return (
    <select
      className="np-type-select"
      aria-label={`Type of ${label}`}
      value={entry.type}
      disabled={disabled}
      onChange={({ target }) => onChange(withType(entry, target.value as ValueType))}
    >
      {Object.entries(VALUE_TYPES).map(([type, name]) => (
        <option key={type} value={type}>
          {type === "text" && isTemplate ? "Template" : name}
        </option>
      ))}
    </select>
  );
}
