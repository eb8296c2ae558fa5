/** Variables whose values can be replaced. */
import { Undo2 } from "lucide-react";
import { useId, useState } from "react";
import { IconButton } from "../parts/IconButton";

const MOST_SHOWN = 60;
const MOST_WITHOUT_SEARCH = 8;

export type Overrides = ReadonlyMap<string, string>;

interface Props {
  values: Record<string, string>;
  overrides: Overrides;
  onChange: (overrides: Overrides) => void;
  placeholder?: string;
}

export function Variables({ values, overrides, onChange, placeholder }: Props) {
  const id = useId();
  const [typed, setTyped] = useState("");
  const all = Object.entries(values);
  const found = all.filter(
    ([name]) => overrides.has(name) || name.toLowerCase().includes(typed.toLowerCase()),
  );
  const reset = (name: string) => onChange(new Map([...overrides].filter(([each]) => each !== name)));
  const set = (name: string, value: string) =>
    value === values[name] ? reset(name) : onChange(new Map(overrides).set(name, value));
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
      {found.slice(0, MOST_SHOWN).map(([name, value], index) => (
        <div key={name}>
          <label htmlFor={`${id}-${index}`}>
            <code>{name}</code>
          </label>
          {overrides.has(name) && (
            <span className="np-changed">
              <span className="badge note">Changed</span>
              <IconButton icon={Undo2} label="Take the change back" onClick={() => reset(name)} />
            </span>
          )}
          <textarea
            id={`${id}-${index}`}
            rows={1}
            spellCheck={false}
            placeholder={placeholder}
            value={overrides.get(name) ?? value}
            onChange={(event) => set(name, event.target.value)}
          />
        </div>
      ))}
      {found.length > MOST_SHOWN && (
        <p className="np-quiet">Search to find the other {found.length - MOST_SHOWN}.</p>
      )}
    </div>
  );
}
