import { X } from "lucide-react";
import { Fragment } from "react";
import { asObject, asText, isObject, type Value, withKey } from "../../model/json";
import type { JsonObject, Problem } from "../../types";
import { type FieldProps, useForm } from "../context";
import { Problems, problemsWithin } from "../Problems";
import { IconButton } from "../parts";
import {
  ANYTHING,
  capitalized,
  isRequired,
  isUsed,
  type Property,
  type Shape,
  shapeBeside,
  withLabels,
} from "../shape";
import { BodyType } from "./BodyType";
import { Field } from "./Field";

type Props = Omit<FieldProps, "label">;

/** A field that the operation does not use is still shown while the validator objects to it. */
function shownOf(shape: Shape, values: JsonObject, path: string, problems: Problem[]): Property[] {
  return shape.properties.filter(
    (each) => isUsed(each, shape, values) || problemsWithin(problems, [`${path}.${each.key}`]).length,
  );
}

export function unknownKeys(shape: Shape, value: Value): string[] {
  return Object.keys(asObject(value)).filter((key) => !shape.properties.some((each) => each.key === key));
}

function set({ shape, value, required, onChange }: Props, key: string, item: Value, at: string) {
  let values = withKey(asObject(value), key, item);
  // A loop runs either its own body or another workflow.
  if (isObject(item) && shape.properties.some((each) => each.key === key && each.shape.widget === "graph")) {
    for (const each of shape.properties) {
      if (each.shape.pick === "workflow") values = withKey(values, each.key, undefined);
    }
  }
  onChange(required || Object.keys(values).length ? values : undefined, at);
}

/** "For `register`: the program" need not say so where it only appears for `register`. */
function describedForForm({ shape, when }: Property, parent: Shape): Shape {
  const text = Object.keys(when).length
    ? capitalized(shape.description.replace(/^(For|With) [^:.]+: /, ""))
    : shape.description;
  const description = withLabels(text, parent);
  return description === shape.description ? shape : { ...shape, description };
}

/** The fields of an object, or `only` those of some keys. */
export function Properties(props: Props & { only?: string[] }) {
  const { shape, value, path, only } = props;
  const values = asObject(value);
  const shown = shownOf(shape, values, path, useForm().problems);
  const picked = Object.fromEntries(shown.map((each) => [each.shape.pick, asText(values[each.key])]));
  const isInUse = props.required || value !== undefined;
  return (only?.flatMap((wanted) => shown.filter(({ key }) => key === wanted)) ?? shown).map((property) => (
    <Fragment key={property.key}>
      <Field
        shape={shapeBeside(describedForForm(property, shape), values)}
        value={values[property.key]}
        path={`${path}.${property.key}`}
        label={property.label}
        required={isInUse && isRequired(property, shape, values)}
        picked={picked}
        onChange={(item, at) => set(props, property.key, item, at)}
      />
      {property.shape.widget === "body" && isObject(values[property.key]) && (
        <BodyType
          headers={values.headers}
          onChange={(headers) => set(props, "headers", headers, `${path}.headers`)}
        />
      )}
    </Fragment>
  ));
}

/** Keys that the schema does not have: typos, comments, or those of another release. */
export function OtherKeys(props: Props) {
  const { readOnly } = useForm();
  return unknownKeys(props.shape, props.value).map((key) => {
    const path = `${props.path}.${key}`;
    return (
      <Field
        key={key}
        shape={ANYTHING}
        value={asObject(props.value)[key]}
        path={path}
        label={key}
        onChange={(item, at) => set(props, key, item === undefined ? "" : item, at)}
        actions={
          !readOnly && (
            <IconButton icon={X} label={`Remove ${key}`} onClick={() => set(props, key, undefined, path)} />
          )
        }
      />
    );
  });
}

export function pathsOf(shape: Shape, value: Value, path: string): string[] {
  return [...shape.properties.map(({ key }) => key), ...unknownKeys(shape, value)].map(
    (key) => `${path}.${key}`,
  );
}

export function ObjectControl(props: Props) {
  return (
    <div className="form-stack">
      <Properties {...props} />
      <OtherKeys {...props} />
      <Problems path={props.path} except={pathsOf(props.shape, props.value, props.path)} />
    </div>
  );
}
