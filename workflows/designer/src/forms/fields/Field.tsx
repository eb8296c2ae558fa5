/** Chooses the control for a value, and puts label, description and problems around it. */
import { Braces, FileJson } from "lucide-react";
import { type ComponentType, type ReactNode, useId, useState } from "react";
import { ConditionControl } from "../conditions/ConditionControl";
import { type ControlProps, type FieldProps, useForm } from "../context";
import { asText, isBlank, isObject, type Value } from "../json";
import { blocks, Problems, problemsWithin } from "../Problems";
import { IconButton, Prose } from "../parts";
import { fits, type Kind, type Shape } from "../shape";
import { BodyControl } from "./BodyControl";
import { CronControl } from "./CronControl";
import { JsonControl } from "./JsonControl";
import { ListControl } from "./ListControl";
import { isNestedStep, LookupControl } from "./LookupControl";
import { MapControl } from "./MapControl";
import { ObjectControl } from "./ObjectControl";
import { Picker } from "./Picker";
import { ChoiceControl, SecretControl, SwitchControl, TextControl } from "./scalars";

type Control = ComponentType<ControlProps>;
type Props = FieldProps & { actions?: ReactNode };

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

function ownControl(shape: Shape): Control {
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
  return shape.pick ? Picker : TextControl;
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

function PlainField(props: Props) {
  const { shape, value, path, label, required, bare, onChange } = props;
  const { readOnly, problems } = useForm();
  const id = useId();
  const [asked, ask] = useState<Control | null>(null);
  const own = ownControl(shape);
  const isShowable = canShow(shape, value);
  const fallback = typeof value === "string" && own !== ConditionControl ? TextControl : JsonControl;
  const isStale = asked === TextControl && typeof value === "object" && value !== null;
  const Control = (isStale ? null : asked) ?? (isShowable ? own : fallback);

  // What the own control cannot show is edited as text or JSON, and stays so in mid-word.
  function change(changed: Value, at: string) {
    if (Control !== own) ask(() => Control);
    onChange(changed, at);
  }

  function toggle(other: Control) {
    const next = Control === other ? null : other;
    const isLost = next === TextControl ? typeof value === "object" : next === null && !isShowable;
    if (isLost && value !== undefined) onChange(undefined, path);
    ask(() => next);
  }

  const isStructured = isGroup(own) || shape.kind === "any";
  const offersJson = Control === JsonControl ? own !== JsonControl : isStructured && own !== BodyControl;
  const isEmpty = isBlank(value) || typeof value !== "object" || !Object.keys(value).length;
  const takesWholeTemplate = [SwitchControl, ChoiceControl, ListControl, MapControl].some(
    (one) => one === own,
  );
  const offersTemplate =
    (takesWholeTemplate && shape.takesTemplates && isEmpty) ||
    (Control === TextControl && own !== TextControl);
  const group = isGroup(Control) || Control === BodyControl;
  const hasOwnName = Control === JsonControl || (Control === TextControl && shape.code !== "");
  const labelling = {
    id,
    "aria-label": bare ? label : undefined,
    "aria-describedby": `${id}-problems ${id}-help`,
    "aria-required": required,
    "aria-invalid": problemsWithin(problems, [path]).some(blocks),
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
          {offersTemplate && !readOnly && (
            <IconButton
              icon={Braces}
              label="Use a template"
              pressed={Control === TextControl}
              onClick={() => toggle(TextControl)}
            />
          )}
          {offersJson && (
            <IconButton
              icon={FileJson}
              label="Edit as JSON"
              pressed={Control === JsonControl}
              disabled={Control === JsonControl && !isShowable}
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

/** Undefined where one kind cannot say what the other does. */
function converted(value: Value, from: Kind, to: Kind): Value {
  if (isBlank(value)) return undefined;
  if (from === "json") return JSON.stringify(value, null, 2);
  try {
    return to === "json" ? JSON.parse(asText(value)) : undefined;
  } catch {
    return undefined;
  }
}

/** Text or an object, say. The value decides which is shown; switching keeps the other until the form closes. */
function UnionField(props: Props) {
  const { shape, value, path, label, onChange } = props;
  const { readOnly } = useForm();
  const [chosen, choose] = useState<Kind>();
  const [earlier] = useState(new Map<Kind, Value>());
  const fitting = shape.variants.filter((each) => fits(each, value));
  const variant = fitting.find((each) => each.kind === chosen) ?? fitting[0] ?? { ...shape, kind: "any" };

  function switchTo(kind: Kind) {
    earlier.set(variant.kind, value);
    choose(kind);
    const next = converted(value, variant.kind, kind) ?? earlier.get(kind);
    if (next !== value) onChange(next, path);
  }

  const kinds = fitting.length > 0 && (
    <select
      className="form-small"
      aria-label={`Form of ${label}`}
      value={variant.kind}
      disabled={readOnly}
      onChange={({ target }) => switchTo(target.value as Kind)}
    >
      {shape.variants.map(({ kind }) => (
        <option key={kind} value={kind}>
          {KIND_NAMES[kind]}
        </option>
      ))}
    </select>
  );
  return (
    <PlainField
      {...props}
      key={variant.kind}
      shape={{ ...variant, description: shape.description }}
      actions={kinds}
      onChange={(changed, at) => {
        choose(variant.kind);
        onChange(changed, at);
      }}
    />
  );
}

export function Field(props: Props) {
  return props.shape.kind === "union" ? <UnionField {...props} /> : <PlainField {...props} />;
}
