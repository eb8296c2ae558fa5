import { SHARED_KEYS } from "../configShape";
import { type ControlProps, useForm } from "../context";
import { asObject, asText } from "../json";
import { Problems } from "../Problems";
import { Prose } from "../parts";
import { type Shape, shapeOf } from "../shape";
import { ObjectControl } from "./ObjectControl";
import { useChoices } from "./Picker";

export function isNestedStep(shape: Shape): boolean {
  return ["activityType", "config"].every((key) => shape.properties.some((each) => each.key === key));
}

/** `{activityType, config}`: a step within a step, with the form of the chosen type. */
export function LookupControl({ value, path, label, onChange }: ControlProps) {
  const { readOnly, types } = useForm();
  const step = asObject(value);
  const name = asText(step.activityType);
  const offered = useChoices("lookupType").data?.map((choice) => choice.value) ?? [];
  const type = types[name];
  const shape = type && shapeOf(type.schema);
  const config = asObject(step.config);
  const own = shape?.properties.filter(({ key }) => !SHARED_KEYS.includes(key) || key in config) ?? [];
  return (
    <div className="form-stack">
      <select
        aria-label={`${label} type`}
        value={name}
        disabled={readOnly}
        onChange={({ target }) =>
          onChange(target.value ? { ...step, activityType: target.value, config: {} } : undefined, path)
        }
      >
        <option value="">None</option>
        {[...new Set([...offered, name])].filter(Boolean).map((each) => (
          <option key={each} value={each}>
            {types[each]?.title ?? each}
          </option>
        ))}
      </select>
      <Problems path={path} except={shape ? [`${path}.config`] : []} />
      <Prose text={type?.description ?? ""} />
      {shape && (
        <ObjectControl
          key={name}
          required
          shape={{ ...shape, properties: own }}
          value={config}
          path={`${path}.config`}
          onChange={(changed, at) => onChange({ ...step, config: changed ?? {} }, at)}
        />
      )}
    </div>
  );
}
