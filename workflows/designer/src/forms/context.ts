import { createContext, useContext } from "react";
import type { Value } from "../model/json";
import type { Subject } from "../state/store";
import type { NodeTypeInfo, Problem } from "../types";
import type { Shape } from "./shape";
import type { Variable } from "./variables/visible";

export interface Form {
  subject: Subject;
  readOnly: boolean;
  problems: Problem[];
  types: Record<string, NodeTypeInfo>;
  variables: Variable[];
  /** The params and paths of the step's own result. */
  ownResults: string[];
  openBody?: () => void;
}

export const FormContext = createContext<Form>({
  subject: { scope: [], kind: "node", id: "" },
  readOnly: true,
  problems: [],
  types: {},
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
