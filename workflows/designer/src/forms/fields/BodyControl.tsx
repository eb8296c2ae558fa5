import { Workflow } from "lucide-react";
import { useEffect, useState } from "react";
import { asList, asObject, isObject } from "../../model/json";
import { type ControlProps, useForm } from "../context";

/** A loop's own graph, which is drawn on the canvas. */
export function BodyControl({ value, path, onChange }: ControlProps) {
  const { readOnly, openBody } = useForm();
  const hasBody = isObject(value);
  const steps = asList(asObject(value).nodes).length;
  const [awaitsBody, setAwaitsBody] = useState(false);
  // The canvas can only enter a body that the definition already holds.
  useEffect(() => {
    if (!awaitsBody || !hasBody) return;
    setAwaitsBody(false);
    openBody?.();
  }, [awaitsBody, hasBody, openBody]);

  function open() {
    if (!hasBody) onChange({ nodes: [], edges: [] }, path);
    setAwaitsBody(true);
  }

  function remove() {
    const question = "The steps of the body will be removed. Undo brings them back.";
    if (!steps || confirm(question)) onChange(undefined, path);
  }

  return (
    <div className="buttons">
      <button type="button" className="btn form-body" disabled={readOnly && !hasBody} onClick={open}>
        <Workflow size={15} />
        {hasBody ? `Open the body (${steps} ${steps === 1 ? "step" : "steps"})` : "Draw the body here"}
      </button>
      {hasBody && !readOnly && (
        <button type="button" className="form-add" onClick={remove}>
          Call a workflow instead
        </button>
      )}
    </div>
  );
}
