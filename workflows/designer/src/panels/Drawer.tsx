/** The strip below the canvas: the validator's findings and the watched run. Each opens upwards. */
import { ChevronDown, ChevronUp } from "lucide-react";
import type { ReactNode } from "react";
import { reveal } from "../canvas/view";
import { EDGE_DATA, nodeDataShape } from "../forms/nodeData";
import { shapeOf } from "../forms/shape";
import { graphAt, labelAt, nodeAt, typeOf } from "../model/graph";
import { isError, type PlacedProblem } from "../model/problems";
import { counted } from "../parts/words";
import { RunStrip } from "../running/RunStrip";
import { Timeline } from "../running/Timeline";
import { goTo, openScope, select } from "../state/editing";
import { openTab } from "../state/runs";
import { type State, state, update, useDesigner } from "../state/store";

const MOST_LISTED = 200;

function subjectOf({ scope, node, edge }: PlacedProblem) {
  const { definition } = state.draft;
  const label = (id: string) => labelAt(definition, scope, id);
  const link = graphAt(definition, scope)?.edges.find((each) => each.id === edge);
  return {
    link,
    step: node === null ? undefined : nodeAt(definition, scope, node),
    name: link ? `${label(link.source)} → ${label(link.target)}` : node === null ? "Workflow" : label(node),
  };
}

function show(problem: PlacedProblem): void {
  const { link } = subjectOf(problem);
  update({ dialog: null });
  openTab("editor");
  openScope(problem.scope);
  if (problem.node !== null) goTo(problem.node);
  else if (link) {
    select([], [link.id]);
    reveal(link.target);
  }
}

/** As the form labels it, unless it lies deeper in the config. */
function FieldName({ problem }: { problem: PlacedProblem }) {
  const { link, step } = subjectOf(problem);
  const type = step && state.types[typeOf(step)];
  const [, part, key] = /^(config|data)\.(\w+)$/.exec(problem.field ?? "") ?? [];
  const form = part === "config" ? type && shapeOf(type.schema) : link ? EDGE_DATA : nodeDataShape("", false);
  const label = form?.properties.find((each) => each.key === key)?.label;
  return label ? <>› {label}:</> : <code>{problem.field}</code>;
}

/** The validator's, after the text that it cannot see because no field could apply it. */
export function useProblems(): PlacedProblem[] {
  const held = [...useDesigner((s) => s.unapplied).values()].map(
    ({ subject, path, error }): PlacedProblem => ({
      level: "error",
      code: "unapplied",
      message: `What you typed is not applied. ${error}`,
      scope: subject.scope,
      node: null,
      edge: null,
      [subject.kind]: subject.id,
      field: path.replace(/\[\]$/, ""),
    }),
  );
  return [...held, ...useDesigner((s) => s.problems)];
}

export function ProblemList({ problems }: { problems: PlacedProblem[] }) {
  return (
    <ul className="np-problems">
      {problems.slice(0, MOST_LISTED).map((problem) => (
        <li key={JSON.stringify(problem)}>
          <button type="button" onClick={() => show(problem)}>
            <span className={isError(problem) ? "badge bad" : "badge warning"}>
              {isError(problem) ? "Error" : "Warning"}
            </span>
            <span>
              <strong>{subjectOf(problem).name}</strong> {problem.field && <FieldName problem={problem} />}{" "}
              {problem.message}
            </span>
          </button>
        </li>
      ))}
      {problems.length > MOST_LISTED && (
        <li className="np-nothing">And {problems.length - MOST_LISTED} more.</li>
      )}
    </ul>
  );
}

function Opener({ name, children }: { name: NonNullable<State["drawer"]>; children: ReactNode }) {
  const isOpen = useDesigner((s) => s.drawer === name);
  return (
    <button
      type="button"
      className="np-opener"
      aria-expanded={isOpen}
      onClick={() => update({ drawer: isOpen ? null : name })}
    >
      {children}
      {isOpen ? <ChevronDown size={14} /> : <ChevronUp size={14} />}
    </button>
  );
}

export function Drawer() {
  const problems = useProblems();
  const validates = useDesigner((s) => s.tab === "editor" && s.workflow.capabilities.canEdit);
  const hasRun = useDesigner((s) => s.watched !== null);
  const open = useDesigner((s) => s.drawer);
  if (!validates && !hasRun) return null;
  const errors = problems.filter(isError).length;
  const warnings = problems.length - errors;
  return (
    <section className="np-drawer" aria-label="Problems and run">
      <header>
        {validates && problems.length > 0 && (
          <Opener name="problems">
            {errors > 0 && <span className="badge bad">{counted(errors, "error")}</span>}
            {warnings > 0 && <span className="badge warning">{counted(warnings, "warning")}</span>}
          </Opener>
        )}
        {validates && !problems.length && <span className="np-quiet np-all-well">No problems</span>}
        {hasRun && <Opener name="timeline">Timeline</Opener>}
        <RunStrip />
      </header>
      {open === "problems" && validates && problems.length > 0 && (
        <div className="np-scrolling">
          <ProblemList problems={problems} />
        </div>
      )}
      {open === "timeline" && <Timeline />}
    </section>
  );
}
