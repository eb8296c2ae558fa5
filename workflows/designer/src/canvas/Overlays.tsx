/** What floats over the canvas: the way out of a loop's body, the tools, and advice on an empty one. */

import { ChevronRight, Plus, Zap } from "lucide-react";
import { Fragment, memo } from "react";
import { labelAt } from "../model/graph";
import { Button, CommandButton } from "../parts/buttons";
import { addStep, openScope } from "../state/editing";
import { isEditable, shownDefinition, shownGraph, state, update, useDesigner } from "../state/store";

function Trail() {
  const scope = useDesigner((s) => s.scope);
  const definition = useDesigner(shownDefinition);
  if (!scope.length) return null;
  return (
    <nav className="np-trail np-floating" aria-label="Loop bodies">
      <button type="button" onClick={() => openScope([])}>
        Workflow
      </button>
      {scope.map((id, depth) => {
        const inner = scope.slice(0, depth + 1);
        return (
          <Fragment key={String(inner)}>
            <ChevronRight size={14} />
            <button type="button" aria-current={depth === scope.length - 1} onClick={() => openScope(inner)}>
              {labelAt(definition, scope.slice(0, depth), id)}
            </button>
          </Fragment>
        );
      })}
    </nav>
  );
}

function Advice() {
  const editable = useDesigner(isEditable);
  const isBody = useDesigner((s) => s.scope.length > 0);
  const awaitsRun = useDesigner((s) => s.tab === "runs" && !s.watched);
  const manual = state.types.manualTrigger;
  if (!editable) {
    return (
      <div className="np-advice">
        <p>
          {awaitsRun
            ? "Choose a run to see it on the graph of its own version."
            : "There are no steps here yet."}
        </p>
      </div>
    );
  }
  return (
    <div className="np-advice">
      <h2>{isBody ? "What happens to each item?" : "What starts this workflow?"}</h2>
      <p>
        {isBody
          ? "These steps run once per item, and read it as {{manual.item}}. They need no trigger."
          : "Begin with a trigger. You can also drag steps in from the left, or paste some."}
      </p>
      <div className="buttons">
        {!isBody && manual && (
          <Button icon={Zap} tone="primary" onClick={() => addStep(manual, {})}>
            Start by hand
          </Button>
        )}
        <Button
          icon={Plus}
          tone={isBody ? "primary" : undefined}
          onClick={() => update({ dialog: { kind: "add", insertion: {} } })}
        >
          {isBody ? "Add the first step" : "Choose a trigger"}
        </Button>
      </div>
    </div>
  );
}

export const Overlays = memo(function Overlays() {
  const isEmpty = useDesigner((s) => !shownGraph(s).nodes.length);
  const editable = useDesigner(isEditable);
  return (
    <>
      <Trail />
      {isEmpty && <Advice />}
      <div className="np-tools np-floating" role="toolbar" aria-label="Canvas tools">
        <CommandButton name="zoomOut" />
        <CommandButton name="zoomIn" />
        <CommandButton name="fit" />
        <CommandButton name="find" />
        {editable && (
          <>
            <hr />
            <CommandButton name="undo" />
            <CommandButton name="redo" />
            <hr />
            <CommandButton name="add" />
            <CommandButton name="note" />
            <CommandButton name="tidy" />
          </>
        )}
        <hr />
        <CommandButton name="shortcuts" />
      </div>
    </>
  );
});
