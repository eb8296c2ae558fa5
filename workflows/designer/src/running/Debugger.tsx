/** For a step that is paused: what it can see, and how to go on. */
import { Play, Square, StepForward } from "lucide-react";
import { useState } from "react";
import { resume } from "../state/runs";
import type { JsonObject } from "../types";
import { type Overrides, valuesOf } from "./overrides";
import { Variables } from "./Variables";

export function Debugger({ stepId, variables }: { stepId: string; variables: JsonObject }) {
  const [overrides, setOverrides] = useState<Overrides>(new Map());
  const [isResumed, setResumed] = useState(false);
  const values = valuesOf(overrides, variables);
  const go = (mode: Parameters<typeof resume>[1]) => ({
    disabled: isResumed || (!values && mode !== "stop"),
    onClick: async () => setResumed(await resume(stepId, mode, values ?? {})),
  });
  return (
    <>
      <div className="buttons np-debug-buttons">
        <button
          type="button"
          className="btn primary"
          title="Run up to the next breakpoint"
          {...go("continue")}
        >
          <Play size={14} /> Continue
        </button>
        <button
          type="button"
          className="btn"
          title="Run this step, and pause before the next"
          {...go("stepOver")}
        >
          <StepForward size={14} /> Step over
        </button>
        <button type="button" className="btn danger" title="Cancel the run" {...go("stop")}>
          <Square size={14} /> Stop
        </button>
      </div>
      <section className="np-text" aria-label="Variables">
        <header>
          <h3>Variables</h3>
        </header>
        <p className="np-quiet">A value that you change holds for the rest of this run.</p>
        <Variables values={variables} overrides={overrides} onChange={setOverrides} />
      </section>
    </>
  );
}
