import { useId } from "react";

const JOINS = {
  all: [
    "The conditions of all its edges hold",
    "For parallel steps that must all succeed, and branches that meet again. Edges from skipped steps do not count.",
  ],
  any: ["The condition of any one edge holds", "For a failure handler that several steps share."],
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
