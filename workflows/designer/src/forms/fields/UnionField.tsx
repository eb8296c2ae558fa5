import { useState } from "react";
import { readEntry } from "../../model/entries";
import { isBlank, type Value } from "../../model/json";
import { Select } from "../../parts/inputs";
import { setUnapplied } from "../../state/unapplied";
import { useForm } from "../context";
import { useUnapplied } from "../inputs/entry";
import { fits, type Kind, type Shape } from "../shape";
import { PlainField, type Props } from "./Field";

const KIND_NAMES: Partial<Record<Kind, string>> = {
  text: "Text",
  number: "Number",
  boolean: "Switch",
  choice: "Choice",
  list: "List",
  map: "Names and values",
  object: "Fields",
  json: "JSON",
};

/** JSON in another of its forms. Undefined if that cannot hold it. */
function converted(value: Value, to: Shape): Value {
  if (to.kind === "text") return typeof value === "string" ? value : JSON.stringify(value, null, 2);
  const read = typeof value === "string" ? readEntry({ type: "json", text: value }).value : value;
  return !isBlank(read) && fits(to, read) ? read : undefined;
}

/** Text or an object, say. The value decides which is shown. */
export function UnionField(props: Props) {
  const { shape, value, path, label, onChange } = props;
  const { readOnly } = useForm();
  const { key, unapplied } = useUnapplied(path);
  const [chosen, choose] = useState<Kind>();
  const [refused, refuse] = useState<Kind>();
  const [earlier] = useState(new Map<Kind, Value>());
  const isJson = shape.code === "json";
  const fitting = shape.variants.filter((each) =>
    unapplied && isJson ? each.kind === "json" : fits(each, value),
  );
  const variant = fitting.find((each) => each.kind === chosen) ?? fitting[0] ?? { ...shape, kind: "any" };

  /** JSON is carried over or stays as it is. Of other kinds, each keeps its own value until the form closes. */
  function switchTo(to: Shape) {
    const current = unapplied?.entry.text ?? value;
    const next = !isJson ? earlier.get(to.kind) : isBlank(current) ? undefined : converted(current, to);
    if (next === undefined && (unapplied || (isJson && !isBlank(current)))) return refuse(to.kind);
    earlier.set(variant.kind, value);
    setUnapplied(key, undefined);
    refuse(undefined);
    choose(to.kind);
    if (next !== value) onChange(next, path);
  }

  const kinds = fitting.length > 0 && (
    <Select
      className="form-small"
      aria-label={`Form of ${label}`}
      value={variant.kind}
      disabled={readOnly}
      options={shape.variants.map(({ kind }) => [kind, KIND_NAMES[kind] ?? ""])}
      onChange={({ target }) => switchTo(shape.variants[target.selectedIndex] ?? variant)}
    />
  );
  return (
    <div className="form-field">
      <PlainField
        {...props}
        key={variant.kind}
        shape={{ ...variant, description: shape.description }}
        actions={kinds}
        onChange={(changed, at) => {
          choose(variant.kind);
          refuse(undefined);
          onChange(changed, at);
        }}
      />
      {refused && (
        <p className="form-note" role="status">
          This cannot be shown as “{KIND_NAMES[refused]}”, so it stays as it is. Mend or empty it first.
        </p>
      )}
    </div>
  );
}
