/** Variables whose values can be replaced. */
import { Undo2 } from "lucide-react";
import { useId, useState } from "react";
import { type Entry, entryOf } from "../model/entries";
import { IconButton } from "../parts/buttons";
import { Select, TypeSelect } from "../parts/inputs";
import type { JsonObject } from "../types";
import { type Overrides, readOverride } from "./values";

const MOST_SHOWN = 60;
const MOST_WITHOUT_SEARCH = 8;

interface RowProps {
  name: string;
  original: Entry;
  override?: Entry;
  onChange: (override?: Entry) => void;
  placeholder?: string;
}

function Row({ name, original, override, onChange, placeholder }: RowProps) {
  const id = useId();
  const entry = override ?? original;
  const error = override && readOverride(override, original).error;
  const set = (changed: Entry) =>
    onChange(changed.type === original.type && changed.text === original.text ? undefined : changed);
  const input = {
    id,
    value: entry.text,
    onChange: ({ target }: { target: { value: string } }) => set({ ...entry, text: target.value }),
  };
  return (
    <div>
      <label htmlFor={id}>
        <code>{name}</code>
      </label>
      <span className="np-changed">
        {override && <span className="badge note">Changed</span>}
        {override && <IconButton icon={Undo2} label="Take the change back" onClick={() => onChange()} />}
        <TypeSelect label={name} entry={entry} onChange={set} />
      </span>
      {entry.type === "boolean" ? (
        <Select {...input} options={["true", "false"]} />
      ) : (
        <textarea
          {...input}
          rows={1}
          spellCheck={false}
          placeholder={placeholder}
          readOnly={entry.type === "null"}
          aria-invalid={!!error}
          aria-describedby={`${id}-error`}
        />
      )}
      {error && (
        <small className="np-refusal" id={`${id}-error`}>
          {error}
        </small>
      )}
    </div>
  );
}

interface Props {
  values: JsonObject;
  overrides: Overrides;
  onChange: (overrides: Overrides) => void;
  placeholder?: string;
}

export function Variables({ values, overrides, onChange, placeholder }: Props) {
  const [typed, setTyped] = useState("");
  const all = Object.entries(values);
  const found = all.filter(
    ([name]) => overrides.has(name) || name.toLowerCase().includes(typed.toLowerCase()),
  );
  function set(name: string, override?: Entry) {
    const others = new Map([...overrides].filter(([each]) => each !== name));
    onChange(override ? others.set(name, override) : others);
  }
  return (
    <div className="np-variables">
      {all.length > MOST_WITHOUT_SEARCH && (
        <input
          type="search"
          aria-label="Search the variables"
          placeholder="Search the variables"
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      )}
      {found.slice(0, MOST_SHOWN).map(([name, value]) => (
        <Row
          key={name}
          name={name}
          original={entryOf(value)}
          override={overrides.get(name)}
          onChange={(override) => set(name, override)}
          placeholder={placeholder}
        />
      ))}
      {found.length > MOST_SHOWN && (
        <p className="np-quiet">Search to find the other {found.length - MOST_SHOWN}.</p>
      )}
    </div>
  );
}
