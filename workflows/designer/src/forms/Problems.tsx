import { CircleAlert, TriangleAlert } from "lucide-react";
import { isError } from "../model/problems";
import type { Problem } from "../types";
import { useForm } from "./context";
import { capitalized } from "./shape";

/** The message of a problem in a loop's body names its node or edge. */
const INTO_A_BODY = /^\.(nodes|edges)\[\d+\](\.data)?/;

export function isWithin(problem: Pick<Problem, "field">, path: string): boolean {
  const field = problem.field ?? "";
  return path === "" || field === path || field.startsWith(`${path}.`) || field.startsWith(`${path}[`);
}

export function problemsWithin(problems: Problem[], paths: string[]): Problem[] {
  return problems.filter((problem) => paths.some((path) => isWithin(problem, path)));
}

function Sign({ isError }: { isError: boolean }) {
  const Icon = isError ? CircleAlert : TriangleAlert;
  return <Icon size={14} role="img" aria-label={isError ? "Error" : "Warning"} />;
}

/** The problems at or below `path`, less those that the fields at `except` show themselves. */
export function Problems({ path, except = [], id }: { path: string; except?: string[]; id?: string }) {
  const within = problemsWithin(useForm().problems, [path]);
  const own = within.filter((problem) => !except.some((inner) => isWithin(problem, inner)));
  if (!own.length) return null;
  return (
    <ul className="form-problems" id={id}>
      {own.map((problem) => {
        const place = (problem.field ?? "").slice(path.length).replace(INTO_A_BODY, "").replace(/^\./, "");
        return (
          <li key={`${place} ${problem.message}`} data-error={isError(problem)}>
            <Sign isError={isError(problem)} />
            <span>{place ? `${place}: ${problem.message}` : capitalized(problem.message)}</span>
          </li>
        );
      })}
    </ul>
  );
}

/** For the heading of something that can be folded over its problems. */
export function ProblemCount({ problems }: { problems: Problem[] }) {
  if (!problems.length) return null;
  return (
    <span className="form-count" data-error={problems.some(isError)}>
      <Sign isError={problems.some(isError)} />
      {problems.length}
    </span>
  );
}
