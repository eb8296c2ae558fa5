/** Chooses the control for a value, and puts label, description and problems around it. */

import { Braces, FileJson } from "lucide-react";
import { type ComponentType, type ReactNode, useId, useState } from "react";
import { isBlank, isListOrObject, isObject, type Value } from "../../model/json";
import { isError } from "../../model/problems";
import { ConditionControl } from "../conditions/ConditionControl";
import { type ControlProps, type FieldProps, useForm } from "../context";
import { useUnapplied } from "../inputs/entry";
import { Problems, problemsWithin } from "../Problems";
import { IconButton, Prose } from "../parts";
import { fits, type Shape } from "../shape";
import { BodyControl } from "./BodyControl";
import { CronControl } from "./CronControl";
import { ListControl } from "./ListControl";
import { isNestedStep, LookupControl } from "./LookupControl";
import { MapControl } from "./MapControl";
import { ObjectControl } from "./ObjectControl";
import { Picker } from "./Picker";
import { ChoiceControl, SecretControl, SwitchControl, TextControl } from "./scalars";
import { JsonControl, ValueControl } from "./typed";
import { UnionField } from "./UnionField";

type Control = ComponentType<ControlProps>;
export type Props = FieldProps & { actions?: ReactNode };

function ownControl(shape: Shape, bare?: boolean): Control {
  if (shape.widget === "graph") return BodyControl;
  if (shape.widget === "condition") return ConditionControl;
  switch (shape.kind) {
    case "boolean":
      return SwitchControl;
    case "choice":
      return ChoiceControl;
    case "list":
      return shape.code ? JsonControl : ListControl;
    case "map":
      return shape.code ? JsonControl : MapControl;
    case "json":
      return JsonControl;
    case "object":
      return isNestedStep(shape) ? LookupControl : ObjectControl;
  }
  if (shape.widget === "secret") return SecretControl;
  if (shape.widget === "cron") return CronControl;
  if (shape.pick) return Picker;
  return shape.kind === "any" && bare ? ValueControl : TextControl;
}

/** These hold fields of their own, and show their problems themselves. */
function isGroup(control: Control): boolean {
  return [ListControl, MapControl, ObjectControl, LookupControl, ConditionControl].some(
    (one) => one === control,
  );
}

function canShow(shape: Shape, value: Value): boolean {
  const wantsObject = shape.widget === "graph" || shape.widget === "condition";
  return wantsObject ? isBlank(value) || isObject(value) : fits(shape, value);
}

export function PlainField(props: Props) {
  const { shape, value, path, label, required, bare, onChange } = props;
  const { readOnly, problems } = useForm();
  const id = useId();
  const [asked, ask] = useState<Control | null>(null);
  const own = ownControl(shape, bare);
  const isShowable = own === ValueControl || canShow(shape, value);
  const hasUnappliedJson = useUnapplied(path).unapplied !== undefined && own !== ValueControl;
  const fallback = typeof value === "string" && own !== ConditionControl ? TextControl : JsonControl;
  const isStale = asked === TextControl && isListOrObject(value);
  const usual = (isStale ? null : asked) ?? (isShowable ? own : fallback);
  const Control = hasUnappliedJson ? JsonControl : usual;

  // What the own control cannot show is edited as text or JSON, and stays so in mid-word.
  function change(changed: Value, at: string) {
    if (Control !== own) ask(() => Control);
    onChange(changed, at);
  }

  function toggle(other: Control) {
    const next = Control === other ? null : other;
    const isLost = next === TextControl ? isListOrObject(value) : next === null && !isShowable;
    if (isLost && value !== undefined) onChange(undefined, path);
    ask(() => next);
  }

  const isStructured = isGroup(own) || shape.kind === "any";
  const offersJson = Control === JsonControl ? own !== JsonControl : isStructured && own !== BodyControl;
  const isEmpty = !isListOrObject(value) || !Object.keys(value).length;
  const takesWholeTemplate = [SwitchControl, ChoiceControl, ListControl, MapControl].some(
    (one) => one === own,
  );
  const offersTemplate =
    (takesWholeTemplate && shape.takesTemplates && isEmpty && shape.widget !== "body") ||
    (Control === TextControl && own !== TextControl);
  const group = isGroup(Control) || Control === BodyControl;
  const hasOwnName = Control === JsonControl || (Control === TextControl && shape.code !== "");
  const labelling = {
    id,
    "aria-label": bare ? label : undefined,
    "aria-describedby": `${id}-problems ${id}-help`,
    "aria-required": required,
    "aria-invalid": problemsWithin(problems, [path]).some(isError),
  };
  const Name = group || hasOwnName ? "span" : "label";
  const help = !bare && <Prose id={`${id}-help`} text={shape.description} />;
  const control = <Control {...props} labelling={labelling} onChange={change} />;
  return (
    <div
      className="form-field"
      data-field={path}
      data-nested={Control === ObjectControl || Control === LookupControl}
      {...(group && { role: "group", "aria-label": label })}
    >
      {!bare && (
        <div className="form-head">
          {Control === SwitchControl && control}
          <Name className="form-label" htmlFor={Name === "label" ? id : undefined} data-required={!!required}>
            {label}
          </Name>
          {offersTemplate && !readOnly && !hasUnappliedJson && (
            <IconButton
              icon={Braces}
              label="Use a template"
              aria-pressed={Control === TextControl}
              onClick={() => toggle(TextControl)}
            />
          )}
          {offersJson && shape.widget !== "body" && (
            <IconButton
              icon={FileJson}
              label="Edit as JSON"
              aria-pressed={Control === JsonControl}
              disabled={Control === JsonControl && (!isShowable || hasUnappliedJson)}
              onClick={() => toggle(JsonControl)}
            />
          )}
          {props.actions}
        </div>
      )}
      {group && help}
      {(bare || Control !== SwitchControl) && control}
      {!isGroup(Control) && <Problems path={path} id={`${id}-problems`} />}
      {!group && help}
    </div>
  );
}

export function Field(props: Props) {
  return props.shape.kind === "union" ? <UnionField {...props} /> : <PlainField {...props} />;
}
