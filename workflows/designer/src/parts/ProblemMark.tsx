import { isError } from "../model/problems";
import type { Problem } from "../types";
import { counted } from "./words";

const MOST_IN_TOOLTIP = 5;

export function ProblemMark({ problems }: { problems: Problem[] }) {
  if (!problems.length) return null;
  const errors = problems.filter(isError).length;
  const lines = problems
    .slice(0, MOST_IN_TOOLTIP)
    .map(({ field, message }) => (field ? `${field}: ${message}` : message));
  return (
    <span className={`badge np-problem-mark ${errors ? "bad" : "warning"}`} title={lines.join("\n")}>
      {errors ? counted(errors, "error") : counted(problems.length, "warning")}
    </span>
  );
}
