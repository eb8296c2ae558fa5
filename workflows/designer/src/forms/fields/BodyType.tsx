import { useId } from "react";
import type { Value } from "../../model/json";
import { Select } from "../../parts/inputs";
import { useForm } from "../context";
import { areEditable, contentTypeOf, withContentType } from "../headers";

const TYPES = new Map([
  ["", "JSON"],
  ["application/x-www-form-urlencoded", "A form"],
]);

/** How a body of names and values is sent, which is up to the Content-Type header. */
export function BodyType({ headers, onChange }: { headers: Value; onChange: (headers: Value) => void }) {
  const { readOnly } = useForm();
  const id = useId();
  if (!areEditable(headers)) return null;
  const current = contentTypeOf(headers);
  return (
    <div className="form-field">
      <label className="form-label" htmlFor={id}>
        Send the body as
      </label>
      <Select
        id={id}
        value={current}
        disabled={readOnly}
        options={TYPES.has(current) ? [...TYPES] : [...TYPES, current]}
        onChoose={(type) => onChange(withContentType(headers, type))}
      />
    </div>
  );
}
