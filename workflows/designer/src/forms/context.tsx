import { createContext, type ReactNode, useContext, useMemo, useState } from "react";
import { nodeAt } from "../model/graph";
import type { Value } from "../model/json";
import { useFetched } from "../parts/fetching";
import { isEditable, problemsOf, type Subject, shownDefinition, state, useDesigner } from "../state/store";
import type { Problem } from "../types";
import type { Shape } from "./shape";
import { type KnownValues, resultsOf, type Variable, visibleVariables } from "./variables/visible";
import "./forms.css";
import type { PlacedProblem } from "../model/problems";
import { WORKFLOW_API } from "../state/server";

export interface Form {
  subject: Subject;
  readOnly: boolean;
  problems: Problem[];
  variables: Variable[];
  /** The params and paths of the step's own result. */
  ownResults: string[];
}

const FormContext = createContext<Form>({
  subject: { scope: [], kind: "node", id: "" },
  readOnly: true,
  problems: [],
  variables: [],
  ownResults: [],
});

export function useForm(): Form {
  return useContext(FormContext);
}

/** `path` is the place that changed, as the validator would name it. */
export type Change = (value: Value, path: string) => void;

export interface FieldProps {
  shape: Shape;
  value: Value;
  path: string;
  label: string;
  onChange: Change;
  required?: boolean;
  /** An item of a list or map, which shows no label of its own. */
  bare?: boolean;
  /** The values of the sibling pickers, by kind. A schedule needs its time zone and calendar. */
  picked?: Record<string, string>;
}

/** What ties a control to its label, description and problems. */
export interface Labelling {
  id?: string;
  "aria-label"?: string;
  "aria-describedby"?: string;
  "aria-required"?: boolean;
  "aria-invalid"?: boolean;
}

export interface ControlProps extends FieldProps {
  labelling: Labelling;
}

interface Props {
  nodeId: string;
  /** It is the form of this edge, which leaves the node. */
  edgeId?: string;
  children: ReactNode;
}

/** A loop also carries the problems of its body, which its form cannot place. */
function onTheLoop(problem: PlacedProblem): PlacedProblem {
  const message = `In the body, at '${problem.node ?? problem.edge}': ${problem.field ?? ""} ${problem.message}`;
  return { ...problem, field: "config.inline", message };
}

/** Gives the fields inside it their variables and problems. */
export function FormRoot({ nodeId, edgeId, children }: Props) {
  const definition = useDesigner(shownDefinition);
  const scope = useDesigner((s) => s.scope);
  const readOnly = !useDesigner(isEditable);
  const { types } = state;
  const isAfter = edgeId !== undefined;
  const subject: Subject = { scope, kind: isAfter ? "edge" : "node", id: edgeId ?? nodeId };
  const problems = useDesigner((s) => problemsOf(s, subject.kind, subject.id)).map((problem) =>
    problem.scope.length > scope.length ? onTheLoop(problem) : problem,
  );
  // Until someone types here, the form must cost nothing: it is drawn again for each change on the canvas.
  const [hasFocus, setHasFocus] = useState(false);
  const isEditing = hasFocus && !readOnly;
  const query = new URLSearchParams(scope.map((loop) => ["scope", loop]));
  const known = useFetched<KnownValues>(isEditing ? `${WORKFLOW_API}/variables?${query}` : null);
  const variables = useMemo(
    () => (isEditing ? visibleVariables({ definition, scope, types, nodeId, isAfter }, known.data) : []),
    [isEditing, definition, scope, types, nodeId, isAfter, known.data],
  );
  const node = nodeAt(definition, scope, nodeId);
  const ownResults = isEditing && node ? resultsOf(node, scope, types, known.data) : [];
  return (
    <FormContext value={{ subject, readOnly, problems, variables, ownResults }}>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: it only notices the focus of its fields */}
      <div
        className="form nokey"
        onFocus={() => setHasFocus(true)}
        onBlur={(event) => setHasFocus(event.currentTarget.contains(event.relatedTarget))}
      >
        {children}
      </div>
    </FormContext>
  );
}
