/** `config.sensitive`: nothing, the whole result, or a list of params and paths. */
import { useState } from "react";
import { asBoolean, asList, asText, isBlank, type Value } from "../model/json";
import { type Change, useForm } from "./context";
import { Field } from "./fields/Field";
import { Problems } from "./Problems";
import { Segments } from "./parts";
import { ANYTHING, shapeOf } from "./shape";

const PATH = "config.sensitive";
const MODES = {
  none: ["Nothing", "Only what is named like a secret, such as `password`, is masked."],
  some: ["Some values", "Later steps get these values, and nobody sees them."],
  all: ["Everything", "Later steps get the whole result, and nobody sees it."],
} as const;

function modeOf(value: Value): keyof typeof MODES | undefined {
  if (Array.isArray(value)) return "some";
  const isAll = isBlank(value) ? false : asBoolean(value);
  return isAll === undefined ? undefined : isAll ? "all" : "none";
}

export function sensitiveSummary(value: Value): string {
  return modeOf(value) === "all" ? "everything" : asList(value).map(asText).join(", ");
}

export function Sensitive({ value, onChange }: { value: Value; onChange: Change }) {
  const { ownResults } = useForm();
  const [lastList, setLastList] = useState<Value>([""]);
  const mode = modeOf(value);
  const field = { value, path: PATH, onChange };
  if (!mode) return <Field {...field} shape={ANYTHING} label="Sensitive" />;
  const list = shapeOf({
    type: "array",
    description: "A param's name, or a path such as `json.user.key`.",
    "x-templates": false,
    items: { type: "string", examples: ownResults.length ? ownResults : ["json"] },
  });

  function choose(chosen: keyof typeof MODES) {
    if (mode === "some") setLastList(value);
    onChange({ none: undefined, some: lastList, all: true }[chosen], PATH);
  }

  return (
    <>
      <Segments label="Mask in this step's result" modes={MODES} mode={mode} onChoose={choose} />
      {mode === "some" ? <Field {...field} shape={list} label="Masked values" /> : <Problems path={PATH} />}
    </>
  );
}
