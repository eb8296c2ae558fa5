/** Asks for the inputs that the manual triggers declare. */
import { useState } from "react";
import { entryOf } from "../model/entries";
import { Field, Select } from "../parts/inputs";
import { FormModal } from "../parts/Modal";
import { start } from "../state/runs";
import type { Parameter, RunForm, RunOptions } from "../state/server";
import { defaultText, readInputs } from "./values";

/** So that trying again takes one click. By type and name. Secrets are not remembered. */
const lastEntered = new Map<string, string>();
const keyOf = ({ type, name }: Parameter) => `${type} ${name}`;

function inputFor(parameter: Parameter, text: string, onText: (text: string) => void) {
  const { type, required, options } = parameter;
  const fallback = defaultText(parameter);
  const common = {
    required,
    value: text,
    onChange: ({ target }: { target: { value: string } }) => onText(target.value),
  };
  if (type === "secret") {
    const placeholder = required ? "" : "Blank for the default";
    return <input {...common} type="password" autoComplete="new-password" placeholder={placeholder} />;
  }
  if (type === "boolean" && fallback) {
    return (
      <input
        type="checkbox"
        checked={text === "true"}
        onChange={({ target }) => onText(String(target.checked))}
      />
    );
  }
  // Without a default, an unticked box would say false for someone who has not looked at it.
  if (type === "boolean" || options.length) {
    const texts = (type === "boolean" ? [true, false] : options).map((option) => entryOf(option).text);
    return (
      <Select {...common} options={fallback ? texts : [["", required ? "Choose…" : "Not set"], ...texts]} />
    );
  }
  if (type === "json") {
    return (
      <textarea
        {...common}
        className="np-json"
        rows={4}
        spellCheck={false}
        placeholder={fallback || "JSON"}
      />
    );
  }
  if (fallback.includes("\n")) return <textarea {...common} rows={5} />;
  // A field of type number would round.
  const digits = { inputMode: "decimal", placeholder: fallback || "A number" } as const;
  return <input {...common} {...(type === "number" && digits)} autoComplete="off" />;
}

function firstText(parameter: Parameter): string {
  const last = lastEntered.get(keyOf(parameter));
  const isOffered =
    !parameter.options.length || parameter.options.some((each) => entryOf(each).text === last);
  return (isOffered && last) || defaultText(parameter);
}

export function RunDialog({ options, form }: { options: RunOptions; form: RunForm }) {
  const { title, description, parameters } = form;
  const [texts, setTexts] = useState(new Map(parameters.map((each) => [each.name, firstText(each)])));
  const [refusals, setRefusals] = useState<ReadonlyMap<string, string>>(new Map());

  function enter(parameter: Parameter, text: string) {
    if (parameter.type !== "secret") lastEntered.set(keyOf(parameter), text);
    setTexts(new Map(texts).set(parameter.name, text));
    setRefusals(new Map([...refusals].filter(([name]) => name !== parameter.name)));
  }

  async function submit(): Promise<boolean> {
    const read = readInputs(parameters, texts);
    setRefusals(read.refusals);
    return !read.refusals.size && start(options, read.inputs, setRefusals);
  }

  return (
    <FormModal
      title={`${options.debug ? "Debug" : "Run"} the ${options.draft ? "draft" : "published version"}`}
      action="Start"
      onSubmit={submit}
    >
      {title && <h3>{title}</h3>}
      {description && <p className="np-quiet">{description}</p>}
      {parameters.map((each) => (
        <Field key={each.name} label={each.name} hint={each.description} refusal={refusals.get(each.name)}>
          {inputFor(each, texts.get(each.name) ?? "", (text) => enter(each, text))}
        </Field>
      ))}
    </FormModal>
  );
}
