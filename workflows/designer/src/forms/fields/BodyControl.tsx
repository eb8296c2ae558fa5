import { Workflow } from "lucide-react";
import { asList, asObject, isObject } from "../../model/json";
import { counted } from "../../parts/words";
import { openBody } from "../../state/editing";
import { type ControlProps, useForm } from "../context";

/** A loop's own graph, which is drawn on the canvas. */
export function BodyControl({ value, path, onChange }: ControlProps) {
  const { readOnly, subject } = useForm();
  const hasBody = isObject(value);
  const steps = asList(asObject(value).nodes).length;

  function open() {
    if (!hasBody) onChange({ nodes: [], edges: [] }, path);
    openBody(subject.id);
  }

  function remove() {
    const question = "The steps of the body will be removed. Undo brings them back.";
    if (!steps || confirm(question)) onChange(undefined, path);
  }

  return (
    <div className="buttons">
      <button type="button" className="btn form-body" disabled={readOnly && !hasBody} onClick={open}>
        <Workflow size={15} />
        {hasBody ? `Open the body (${counted(steps, "step")})` : "Draw the body here"}
      </button>
      {hasBody && !readOnly && (
        <button type="button" className="form-add" onClick={remove}>
          Call a workflow instead
        </button>
      )}
    </div>
  );
}
