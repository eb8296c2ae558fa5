import { X } from "lucide-react";
import { asObject, parseJson, sameText } from "../../model/json";
import { useFetched } from "../../parts/fetching";
import type { Json } from "../../types";
import { type ControlProps, useForm } from "../context";
import { useDraft, useHeld } from "../inputs/entry";
import { Problems } from "../Problems";
import { AddButton, IconButton } from "../parts";
import { ANYTHING } from "../shape";
import { Field } from "./Field";
import { useChoices } from "./Picker";
import { useRowFocus, useRowKeys } from "./rows";

type Row = [name: string, value: Json];

function isRepeat(rows: Row[], index: number): boolean {
  const name = rows[index]?.[0];
  return name !== "" && rows.findIndex(([other]) => other === name) < index;
}

/** The inputs that a workflow declares, if it is one that the user may call. */
function useInputsOf(workflow = ""): string[] {
  const choices = useChoices(workflow && "workflow").data;
  const id = choices?.find(({ value, name }) => sameText(value, workflow) || name === workflow)?.value;
  const contract = useFetched<{ inputs: { name: string }[] }>(id ? `/api/workflows/${id}/contract` : null);
  return contract.data?.inputs.map((input) => input.name) ?? [];
}

/** Names and values. Beside a workflow picker, they are that workflow's inputs. */
export function MapControl({ shape, value, path, label, required, picked, onChange }: ControlProps) {
  const { readOnly } = useForm();
  const [draft, setDraft] = useDraft<Row[]>(value);
  const { unapplied, hold, release } = useHeld(`${path}[]`, label);
  const rows =
    (unapplied && (parseJson(unapplied.entry.text) as Row[])) ?? draft ?? Object.entries(asObject(value));
  const keys = useRowKeys(rows.length);
  const { list, after } = useRowFocus();
  const missing = useInputsOf(picked?.workflow).filter((input) => !rows.some(([name]) => name === input));

  function store(changed: Row[], at: string) {
    // One of the two values would be lost.
    if (changed.some((_, index) => isRepeat(changed, index))) {
      return hold({ type: "json", text: JSON.stringify(changed) }, "Two entries have the same name.");
    }
    release();
    const kept = changed.filter(([name, item]) => name || item !== "");
    const stored = kept.length || required ? Object.fromEntries(kept) : undefined;
    setDraft(changed, stored);
    onChange(stored, at);
  }

  function add(name: string) {
    after("added");
    if (name || unapplied) store([...rows, [name, ""]], path);
    else setDraft([...rows, ["", ""]], value);
  }

  function remove(index: number) {
    keys.splice(index, 1);
    after("removed");
    store(rows.toSpliced(index, 1), path);
  }

  return (
    <div ref={list} className="form-list">
      {rows.map(([name, item], index) => (
        <div
          key={keys[index]}
          className="form-row form-pair"
          data-typed={(shape.item ?? ANYTHING).kind === "any"}
        >
          <input
            aria-label={`${label}: name ${index + 1}`}
            aria-invalid={isRepeat(rows, index)}
            placeholder="Name"
            value={name}
            readOnly={readOnly}
            spellCheck={false}
            onChange={({ target }) => store(rows.with(index, [target.value, item]), `${path}[${index}]`)}
          />
          <Field
            bare
            shape={{ ...(shape.item ?? ANYTHING), default: shape.item?.kind === "boolean" ? false : "Value" }}
            value={item}
            path={`${path}.${name}`}
            label={`${label}: value ${index + 1}`}
            onChange={(changed, at) =>
              store(rows.with(index, [name, changed === undefined ? "" : changed]), at)
            }
          />
          {!readOnly && (
            <IconButton icon={X} label={`Remove ${name || "entry"}`} onClick={() => remove(index)} />
          )}
          {isRepeat(rows, index) && (
            <p className="form-note" data-error>
              Two entries have this name. Until they differ, changes here are not applied.
            </p>
          )}
        </div>
      ))}
      {readOnly && !rows.length && <p className="form-help">None</p>}
      <div className="buttons">
        <AddButton label="Add entry" onClick={() => add("")} />
        {missing.map((input) => (
          <AddButton key={input} label={input} onClick={() => add(input)} />
        ))}
      </div>
      <Problems path={path} except={rows.map(([name]) => `${path}.${name}`)} />
    </div>
  );
}
