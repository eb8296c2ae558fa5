import { typeOf, withData } from "../model/graph";
import { joinsEdges, needsJoin } from "../model/joins";
import { asObject, asText, isBlank, sameText, type Value, withKey } from "../model/json";
import { replaceNode } from "../state/editing";
import { isEditable, shownGraph, state, useDesigner } from "../state/store";
import type { DefinitionNode, JsonObject, NodeData } from "../types";
import { FormRoot } from "./context";
import { Field } from "./fields/Field";
import { OtherKeys, Properties, pathsOf, unknownKeys } from "./fields/ObjectControl";
import { nodeDataShape } from "./nodeData";
import { Problems } from "./Problems";
import { Fold, JoinChoice, Prose } from "./parts";
import { Sensitive, sensitiveSummary } from "./Sensitive";
import { inOrderOfNeed, SHARED_KEYS, shapeOf } from "./shape";

const UNKNOWN_CONFIG = shapeOf({ type: "object", "x-code": "json" });
const FIRING = "onlyWhenFired";

function summary(...parts: (string | false)[]): string {
  return parts.filter(Boolean).join(" · ");
}

function failureSummary({ timeoutSeconds, retry, onError }: JsonObject, defaultTimeout: Value): string {
  const timeout = asText(timeoutSeconds) || asText(defaultTimeout);
  const attempts = asText(asObject(retry).maxAttempts);
  return summary(
    !(Number(timeout) <= 0) && `${timeout} s`,
    !(Number(attempts) <= 1) && `${attempts} attempts`,
    sameText(onError, "tolerate") && "tolerated",
  );
}

export function NodeForm({ node }: { node: DefinitionNode }) {
  const graph = useDesigner(shownGraph);
  const scope = useDesigner((s) => s.scope);
  const readOnly = !useDesigner(isEditable);
  const type = state.types[typeOf(node)];
  const shape = type ? shapeOf(type.schema) : UNKNOWN_CONFIG;
  const values = asObject(node.data.config);
  const isTrigger = type?.category === "trigger";

  const data = {
    required: true,
    shape: nodeDataShape(node.id, type?.scope === "remote"),
    value: node.data as JsonObject,
    path: "data",
    onChange: (changed: Value, field: string) => replaceNode({ ...node, data: changed as NodeData }, field),
  };
  const config = {
    required: true,
    shape,
    value: values,
    path: "config",
    onChange: (changed: Value, field: string) =>
      replaceNode(withData(node, { config: asObject(changed) }), field),
  };

  // What does not apply to this type is still shown if it is set, so that it can be taken out.
  const targetKeys = ["targetMachineId", "credentialId"].filter(
    (key) => type?.scope !== "local" || !isBlank(node.data[key]),
  );
  const hasJoin = !isTrigger && joinsEdges(graph, node);
  const join = asText(node.data.join).toLowerCase() || (needsJoin(graph, node) ? "" : "all");
  const stepKeys = ["outputVariable", "disabled"];
  const debugKeys = ["breakpoint", "breakpointCondition"];
  const own = shape.properties.filter(({ key }) => key !== FIRING && !SHARED_KEYS.includes(key));
  const hasEffects = type?.category === "action" || own.some((each) => each.shape.pick === "workflow");
  const applies = (key: string) => (key === "once" ? hasEffects : key === "sensitive" || !isTrigger);
  const shared = SHARED_KEYS.filter((key) => type && (applies(key) || key in values));
  const failureKeys = shared.filter((key) => key !== "once" && key !== "sensitive");
  const otherKeys = type ? unknownKeys(shape, values) : [];
  const below = (path: string, names: string[]) => names.map((name) => `${path}.${name}`);
  const defaultTimeout = shape.properties.find(({ key }) => key === "timeoutSeconds")?.shape.default;
  const placed = [
    ...below("data", ["label", ...(hasJoin ? ["join"] : []), ...targetKeys, ...stepKeys, ...debugKeys]),
    ...(type ? pathsOf(shape, values, "config") : ["config"]),
  ];

  return (
    <FormRoot key={[...scope, node.id].join("\n")} nodeId={node.id}>
      <div className="form-stack">
        <Prose text={type?.description.split("\n\n")[0] ?? ""} />
        <Problems path="" except={placed} />
        <Properties {...data} only={["label"]} />
        {hasJoin && (
          <div className="form-field" data-field="data.join">
            <JoinChoice
              join={join}
              disabled={readOnly}
              onChange={(chosen) => replaceNode(withData(node, { join: chosen }), "data.join")}
            />
            <Problems path="data.join" />
          </div>
        )}
        <Properties {...data} only={targetKeys} />
        {type ? (
          <Properties {...config} only={inOrderOfNeed(own).map(({ key }) => key)} />
        ) : (
          <Field {...config} label="Config" />
        )}
      </div>
      {otherKeys.length > 0 && (
        <Fold title="Other keys" summary={otherKeys.join(", ")} paths={below("config", otherKeys)}>
          <OtherKeys {...config} />
        </Fold>
      )}
      {failureKeys.length > 0 && (
        <Fold
          title="Timeout, retry and errors"
          summary={failureSummary(values, defaultTimeout)}
          paths={below("config", failureKeys)}
        >
          <Properties {...config} only={failureKeys} />
        </Fold>
      )}
      {shared.includes("once") && (
        <Fold title="Only once" summary={asText(asObject(values.once).key)} paths={["config.once"]}>
          <Properties {...config} only={["once"]} />
        </Fold>
      )}
      {shared.includes("sensitive") && (
        <Fold
          title="Sensitive results"
          summary={sensitiveSummary(values.sensitive)}
          paths={["config.sensitive"]}
        >
          <Sensitive
            value={values.sensitive}
            onChange={(sensitive, field) => config.onChange(withKey(values, "sensitive", sensitive), field)}
          />
        </Fold>
      )}
      <Fold
        title="Step"
        summary={summary(
          asText(node.data.outputVariable),
          values[FIRING] === false && "also when not fired",
          node.data.disabled === true && "disabled",
        )}
        paths={[...below("data", stepKeys), `config.${FIRING}`]}
      >
        <Properties {...data} only={stepKeys} />
        <Properties {...config} only={[FIRING]} />
      </Fold>
      <Fold
        title="Debugging"
        summary={summary(node.data.breakpoint === true && "breakpoint")}
        paths={below("data", debugKeys)}
      >
        <Properties {...data} only={debugKeys} />
      </Fold>
    </FormRoot>
  );
}
