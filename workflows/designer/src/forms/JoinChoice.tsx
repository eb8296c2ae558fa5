import { useId } from "react";

const JOINS = {
  all: ["All of its incoming edges are taken", "For parallel branches that must all succeed, such as tests."],
  any: ["At least one of them is taken", "For alternatives, such as a decision's cases or failure edges."],
};

interface Props {
  /** `all`, `any`, or anything else for no choice yet. */
  join: string;
  onChange: (join: string) => void;
  disabled?: boolean;
}

/** What `data.join` says, in plain words. */
export function JoinChoice({ join, onChange, disabled }: Props) {
  const id = useId();
  return (
    <div className="form-choices" role="radiogroup" aria-labelledby={id}>
      <span className="form-label" id={id}>
        Run this step if
      </span>
      {Object.entries(JOINS).map(([value, [words, example]]) => (
        <label key={value}>
          <input
            type="radio"
            name={id}
            required
            checked={value === join}
            disabled={disabled}
            onChange={() => onChange(value)}
          />
          <span>
            {words}
            <small>{example}</small>
          </span>
        </label>
      ))}
    </div>
  );
}
