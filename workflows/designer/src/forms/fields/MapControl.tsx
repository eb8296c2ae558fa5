import { X } from "lucide-react";
import type { Json } from "../../types";
import { type ControlProps, useForm } from "../context";
import { useDraft } from "../inputs/draft";
import { asObject } from "../json";
import { Problems } from "../Problems";
import { AddButton, IconButton } from "../parts";
import { ANYTHING } from "../shape";
import { Field } from "./Field";
import { useRowFocus, useRowKeys } from "./rows";

type Row = [name: string, value: Json];

/** Names and values. A row waits on the screen while its name is empty or taken. */
export function MapControl({ shape, value, path, label, required, onChange }: ControlProps) {
  const { readOnly } = useForm();
  const [draft, setDraft] = useDraft<Row[]>(value);
  const rows = draft ?? Object.entries(asObject(value));
  const keys = useRowKeys(rows.length);
  const { list, after } = useRowFocus();
  const isRepeat = (all: Row[], index: number) => all.findIndex(([name]) => name === all[index]?.[0]) < index;

  function store(changed: Row[], at: string) {
    const kept = changed.filter(([name, item], index) => (name || item !== "") && !isRepeat(changed, index));
    const stored = kept.length || required ? Object.fromEntries(kept) : undefined;
    setDraft(changed, stored);
    onChange(stored, at);
  }

  function add() {
    after("added");
    setDraft([...rows, ["", ""]], value);
  }

  function remove(index: number) {
    keys.splice(index, 1);
    after("removed");
    store(rows.toSpliced(index, 1), path);
  }

  return (
    <div ref={list} className="form-list">
      {rows.map(([name, item], index) => (
        <div key={keys[index]} className="form-row form-pair">
          <input
            aria-label={`${label}: name ${index + 1}`}
            aria-invalid={name !== "" && isRepeat(rows, index)}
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
            onChange={(changed, at) => store(rows.with(index, [name, changed ?? ""]), at)}
          />
          {!readOnly && (
            <IconButton icon={X} label={`Remove ${name || "entry"}`} onClick={() => remove(index)} />
          )}
          {name !== "" && isRepeat(rows, index) && (
            <p className="form-note" data-error>
              This name is taken, so the row is not applied.
            </p>
          )}
        </div>
      ))}
      {readOnly && !rows.length && <p className="form-help">None</p>}
      <AddButton label="Add entry" onClick={add} />
      <Problems path={path} except={rows.map(([name]) => `${path}.${name}`)} />
    </div>
  );
}
