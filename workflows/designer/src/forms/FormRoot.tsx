import { type ReactNode, useMemo, useState } from "react";
import { EMPTY_GRAPH, graphAt, nodesById } from "../model/graph";
import type { Subject } from "../state/store";
import type { EdgeFormProps } from "../types";
import { FormContext } from "./context";
import { useFetched } from "./fetched";
import { type KnownValues, resultsOf, visibleVariables } from "./variables/visible";
import "./forms.css";

interface Props extends Omit<EdgeFormProps, "edge" | "onChange"> {
  nodeId: string;
  /** It is the form of this edge, which leaves the node. */
  edgeId?: string;
  openBody?: () => void;
  children: ReactNode;
}

/** Gives the fields inside it their variables and problems. */
export function FormRoot(props: Props) {
  const { workflowId, definition, scope, types, problems, readOnly, nodeId, edgeId, openBody } = props;
  const isAfter = edgeId !== undefined;
  const subject: Subject = { scope, kind: isAfter ? "edge" : "node", id: edgeId ?? nodeId };
  // Until someone types here, the form must cost nothing: it is drawn again for each change on the canvas.
  const [hasFocus, setHasFocus] = useState(false);
  const isEditing = hasFocus && !readOnly;
  const query = new URLSearchParams(scope.map((loop) => ["scope", loop]));
  const known = useFetched<KnownValues>(isEditing ? `/api/workflows/${workflowId}/variables?${query}` : null);
  const variables = useMemo(
    () => (isEditing ? visibleVariables({ definition, scope, types, nodeId, isAfter }, known.data) : []),
    [isEditing, definition, scope, types, nodeId, isAfter, known.data],
  );
  const node = nodesById(graphAt(definition, scope) ?? EMPTY_GRAPH).get(nodeId);
  const ownResults = isEditing && node ? resultsOf(node, scope, types, known.data) : [];
  return (
    <FormContext value={{ subject, readOnly, problems, types, variables, ownResults, openBody }}>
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
