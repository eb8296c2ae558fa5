/** The small pieces that every form is made of. */

import { ChevronRight, Plus } from "lucide-react";
import { type ComponentProps, type ReactNode, useId, useState } from "react";
import { IconButton as PanelButton } from "../parts/buttons";
import { useForm } from "./context";
import { useHasUnapplied } from "./inputs/entry";
import { ProblemCount, problemsWithin } from "./Problems";

/** A description from the catalog, in which backticks mark code. */
export function Prose({ text, id }: { text: string; id?: string }) {
  if (!text) return null;
  return (
    <p className="form-help" id={id}>
      {[...text.matchAll(/`([^`]+)`|[^`]+|`/g)].map((part) =>
        part[1] ? <code key={part.index}>{part[1]}</code> : part[0],
      )}
    </p>
  );
}

/** Smaller than the one of the panels. */
export function IconButton(props: ComponentProps<typeof PanelButton>) {
  return <PanelButton className="form-icon" size={15} {...props} />;
}

export function AddButton({ label, onClick }: { label: string; onClick: () => void }) {
  if (useForm().readOnly) return null;
  return (
    <button type="button" className="form-add" onClick={onClick}>
      <Plus size={14} />
      {label}
    </button>
  );
}

interface SegmentsProps<Mode extends string> {
  label: string;
  /** The name of each, and what it means. */
  modes: Record<Mode, readonly [string, string]>;
  mode: Mode | undefined;
  /** Said while none is chosen. */
  whenUndecided?: string;
  onChoose: (mode: Mode) => void;
}

export function Segments<Mode extends string>(props: SegmentsProps<Mode>) {
  const { label, modes, mode, whenUndecided = "", onChoose } = props;
  const { readOnly } = useForm();
  const id = useId();
  return (
    <div className="form-field">
      <span className="form-label" id={id}>
        {label}
      </span>
      <div className="form-segments" role="radiogroup" aria-labelledby={id}>
        {(Object.keys(modes) as Mode[]).map((each) => (
          <label key={each}>
            <input
              type="radio"
              name={id}
              checked={each === mode}
              disabled={readOnly}
              onChange={() => onChoose(each)}
            />
            {modes[each][0]}
          </label>
        ))}
      </div>
      <Prose text={mode ? modes[mode][1] : whenUndecided} />
    </div>
  );
}

interface FoldProps {
  title: string;
  /** What is set inside, so that it need not be opened to see. */
  summary?: string;
  paths: string[];
  startsOpen?: boolean;
  className?: string;
  actions?: ReactNode;
  children: ReactNode;
}

/** It starts open if there are problems inside. */
export function Fold({ title, summary, paths, startsOpen, className, actions, children }: FoldProps) {
  const problems = problemsWithin(useForm().problems, paths);
  const hasUnapplied = useHasUnapplied(paths);
  const [chosen, choose] = useState<boolean | undefined>(startsOpen || undefined);
  // Stays open once the problem is mended, because the cursor is in there.
  if (chosen === undefined && (problems.length || hasUnapplied)) choose(true);
  const isOpen = chosen ?? false;
  const id = useId();
  return (
    <div className={className ?? "form-section"}>
      <div className="form-fold">
        <button type="button" aria-expanded={isOpen} aria-controls={id} onClick={() => choose(!isOpen)}>
          <ChevronRight size={15} />
          <strong>{title}</strong> <span className="form-summary">{summary}</span>
          <ProblemCount problems={problems} />
        </button>
        {actions}
      </div>
      <div id={id} className="form-stack" hidden={!isOpen}>
        {isOpen && children}
      </div>
    </div>
  );
}

const JOINS = {
  all: [
    "The conditions of all its edges hold",
    "For parallel steps that must all succeed, and branches that meet again. Edges from skipped steps do not count.",
  ],
  any: ["The condition of any one edge holds", "For a failure handler that several steps share."],
};

interface JoinProps {
  /** `all`, `any`, or anything else for no choice yet. */
  join: string;
  onChange: (join: string) => void;
  disabled?: boolean;
}

/** What `data.join` says, in plain words. */
export function JoinChoice({ join, onChange, disabled }: JoinProps) {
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
