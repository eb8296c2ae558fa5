import { asObject, asText, withKey } from "../model/json";
import { casesOf, meaningOf, replaceEdge } from "../model/links";
import { edit } from "../state/history";
import { isEditable, shownNode, useDesigner } from "../state/store";
import type { DefinitionEdge, JsonObject } from "../types";
import { comparison } from "./conditions/tree";
import { FormRoot } from "./context";
import { Properties } from "./fields/ObjectControl";
import { EDGE_DATA } from "./nodeData";
import { Problems } from "./Problems";
import { Segments } from "./parts";
import { stepNameOf } from "./variables/visible";

const MODES = {
  always: ["Always", "Taken whenever the step has finished, even if it failed."],
  success: ["On success", "Taken if the step succeeded."],
  failed: ["On failure", "Taken if the step failed."],
  custom: ["Custom", "Taken if the condition holds. A variable without a value never opens an edge."],
} as const;

type Mode = keyof typeof MODES;

const UNDECIDED = "This edge has no condition, so it is taken even if the step failed. Choose what you mean.";

function modeOf({ data }: DefinitionEdge, meaning: ReturnType<typeof meaningOf>): Mode | undefined {
  if ((data?.conditionExpression ?? null) !== null || meaning === "condition") return "custom";
  return asText(data?.condition).trim() ? meaning : undefined;
}

export function EdgeForm({ edge }: { edge: DefinitionEdge }) {
  const source = useDesigner((s) => shownNode(s, edge.source));
  const scope = useDesigner((s) => s.scope);
  const readOnly = !useDesigner(isEditable);
  const data = asObject(edge.data);
  const mode = modeOf(edge, meaningOf(edge, source));
  const cases = casesOf(source);
  const stepId = source ? stepNameOf(source) : edge.source;

  function store(changed: JsonObject, field: string) {
    edit((graph) => replaceEdge(graph, { ...edge, data: changed }), `edge ${edge.id} ${field}`);
  }

  function set(key: string, value: JsonObject | string) {
    const without = withKey(withKey(data, "condition", undefined), "conditionExpression", undefined);
    store(withKey(without, key, value), `data.${key}`);
  }

  function chooseCase(name?: string) {
    const left: JsonObject = name ? { field: "param", paramName: "case" } : { field: "output" };
    set("conditionExpression", comparison({ kind: "variable", stepId, ...left }, name));
  }

  function choose(chosen: Mode) {
    if (chosen === "custom") chooseCase(cases[0]);
    else set("condition", chosen === "always" ? chosen : `${edge.source}.${chosen}`);
  }

  const custom = (data.conditionExpression ?? null) === null ? "condition" : "conditionExpression";
  const shown = [...(mode === "custom" ? [custom] : []), "label", "disabled"];
  return (
    <FormRoot key={[...scope, edge.id].join("\n")} nodeId={edge.source} edgeId={edge.id}>
      <div className="form-stack">
        <Problems path="" except={shown.map((key) => `data.${key}`)} />
        <Segments
          label="Take this edge"
          modes={MODES}
          mode={mode}
          whenUndecided={UNDECIDED}
          onChoose={choose}
        />
        {cases.length > 0 && !readOnly && (
          <div className="buttons">
            <span className="form-help">For the case</span>
            {cases.map((name) => (
              <button key={name} type="button" className="form-chip" onClick={() => chooseCase(name)}>
                {name}
              </button>
            ))}
          </div>
        )}
        <Properties
          required
          shape={EDGE_DATA}
          value={data}
          path="data"
          only={shown}
          onChange={(changed, field) => {
            // Without its condition the edge would be taken after a failure, or by a shortcut that was overruled.
            if (mode === "custom" && !(custom in asObject(changed))) choose("success");
            else store(asObject(changed), field);
          }}
        />
      </div>
    </FormRoot>
  );
}
