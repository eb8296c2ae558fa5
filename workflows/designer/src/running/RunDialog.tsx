/** Asks for the parameters that the manual triggers declare. */
import { Field } from "../parts/Field";
import { FormModal } from "../parts/Modal";
import { start } from "../state/runs";
import type { Parameter, RunForm, RunOptions } from "../state/server";

/** So that trying again takes one click. Secrets are not remembered. */
const lastEntered = new Map<string, string>();

function inputFor({ name, type, required, options, default: fallback }: Parameter) {
  const value = lastEntered.get(name) ?? fallback;
  const common = { name, required, defaultValue: value };
  if (type === "secret")
    return (
      <input
        {...common}
        type="password"
        autoComplete="new-password"
        placeholder={required ? "" : "Blank for the default"}
      />
    );
  if (type === "boolean")
    return (
      <input
        name={name}
        type="checkbox"
        defaultChecked={!["", "0", "false"].includes(value.trim().toLowerCase())}
      />
    );
  if (type === "select" && options.length) {
    return (
      <select {...common}>
        {[...new Set([fallback, ...options])].map((option) => (
          <option key={option}>{option}</option>
        ))}
      </select>
    );
  }
  if (value.includes("\n")) return <textarea {...common} rows={5} />;
  // Text, so that the workflow gets the digits as they were typed.
  const digits = {
    inputMode: "decimal",
    pattern: "[+\\-]?(\\d+\\.?\\d*|\\.\\d+)([eE][+\\-]?\\d+)?",
    title: "A number, such as 3 or 2.5",
  } as const;
  return <input {...common} {...(type === "number" && digits)} autoComplete="off" />;
}

export function RunDialog({ options, form }: { options: RunOptions; form: RunForm }) {
  const { title, description, parameters } = form;
  function submit(entered: FormData): Promise<boolean> {
    const values = new Map<string, string>();
    for (const { name, type } of parameters) {
      const value = type === "boolean" ? String(entered.has(name)) : String(entered.get(name) ?? "");
      if (type !== "secret") lastEntered.set(name, value);
      if (type !== "secret" || value) values.set(name, value);
    }
    return start(options, Object.fromEntries(values));
  }
  return (
    <FormModal
      title={`${options.debug ? "Debug" : "Run"} the ${options.draft ? "draft" : "published version"}`}
      action="Start"
      onSubmit={submit}
    >
      {title && <h3>{title}</h3>}
      {description && <p className="np-quiet">{description}</p>}
      {parameters.map((parameter) => (
        <Field key={parameter.name} label={parameter.name} hint={parameter.description}>
          {inputFor(parameter)}
        </Field>
      ))}
    </FormModal>
  );
}
