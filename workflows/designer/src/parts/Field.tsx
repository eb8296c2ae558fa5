import { type AriaAttributes, cloneElement, type ReactElement, useId } from "react";

interface Props {
  label: string;
  hint?: string;
  /** Why the value was not taken. */
  refusal?: string;
  children: ReactElement<AriaAttributes & { id?: string }>;
}

export function Field({ label, hint, refusal, children }: Props) {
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
