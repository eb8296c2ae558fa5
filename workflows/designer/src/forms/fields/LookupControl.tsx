import { asObject, asText, isBlank } from "../../model/json";
import { Select } from "../../parts/inputs";
import { state } from "../../state/store";
import { type ControlProps, useForm } from "../context";
import { Problems } from "../Problems";
import { Prose } from "../parts";
import { SHARED_KEYS, type Shape, shapeOf } from "../shape";
import { ObjectControl, Properties } from "./ObjectControl";
import { useChoices } from "./Picker";

const STEP_KEYS = ["activityType", "config"];

export function isNestedStep(shape: Shape): boolean {
  return STEP_KEYS.every((key) => shape.properties.some((each) => each.key === key));
}

/** `{activityType, config}`: a step within a step, with the form of the chosen type. */
export function LookupControl(props: ControlProps) {
  const { value, path, label, onChange } = props;
  const { readOnly } = useForm();
  const { types } = state;
  const step = asObject(value);
  const name = asText(step.activityType);
  const offered = useChoices("lookupType").data?.map((choice) => choice.value) ?? [];
  const type = types[name];
  const shape = type && shapeOf(type.schema);
  const config = asObject(step.config);
  const own = shape?.properties.filter(({ key }) => !SHARED_KEYS.includes(key) || key in config) ?? [];
  const others = props.shape.properties
    .filter(({ key, shape }) => !shape.pick || type?.scope !== "local" || !isBlank(step[key]))
    .map(({ key }) => key)
    .filter((key) => !STEP_KEYS.includes(key));
  return (
    <div className="form-stack">
      <div className="form-field">
        <Select
          aria-label={`${label} type`}
          value={name}
          disabled={readOnly}
          options={[...new Set(["", ...offered, name])].map((each) => [
            each,
            types[each]?.title ?? (each || "None"),
          ])}
          onChoose={(chosen) =>
            onChange(chosen ? { ...step, activityType: chosen, config: {} } : undefined, path)
          }
        />
        <Problems path={path} except={shape ? ["config", ...others].map((key) => `${path}.${key}`) : []} />
        <Prose text={type?.description ?? ""} />
      </div>
      {shape && (
        <>
          <div className="form-card">
            <ObjectControl
              key={name}
              required
              shape={{ ...shape, properties: own }}
              value={config}
              path={`${path}.config`}
              onChange={(changed, at) => onChange({ ...step, config: changed ?? {} }, at)}
            />
          </div>
          <Properties {...props} only={others} />
        </>
      )}
    </div>
  );
}
