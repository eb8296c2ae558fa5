import { type ReactNode, useMemo, useState } from "react";
import type { EdgeFormProps } from "../types";
import { FormContext } from "./context";
import { useFetched } from "./fetched";
import { type KnownValues, visibleVariables } from "./variables/visible";
import "./forms.css";

interface Props extends Omit<EdgeFormProps, "edge" | "onChange"> {
  nodeId: string;
  isAfter?: boolean;
  openBody?: () => void;
  children: ReactNode;
}

/** Gives the fields inside it their variables and problems. */
export function FormRoot(props: Props) {
  const {
    workflowId,
    definition,
    scope,
    types,
    problems,
    readOnly,
    nodeId,
    isAfter = false,
    openBody,
  } = props;
  // Until someone types here, the form must cost nothing: it is drawn again for each change on the canvas.
  const [hasFocus, setHasFocus] = useState(false);
  const isEditing = hasFocus && !readOnly;
  const query = new URLSearchParams(scope.map((loop) => ["scope", loop]));
  const known = useFetched<KnownValues>(isEditing ? `/api/workflows/${workflowId}/variables?${query}` : null);
  const variables = useMemo(
    () => (isEditing ? visibleVariables({ definition, scope, types, nodeId, isAfter }, known.data) : []),
    [isEditing, definition, scope, types, nodeId, isAfter, known.data],
  );
  return (
    <FormContext value={{ readOnly, problems, types, variables, openBody }}>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: it only notices the focus of its fields */}
      <div
        className="form nokey"
        onFocus={() => setHasFocus(true)}
        onBlur={(event) => setHasFocus(event.currentTarget.contains(event.relatedTarget))}
      >
        {props.children}
      </div>
    </FormContext>
  );
}
