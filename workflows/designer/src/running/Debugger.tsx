/** For a step that is paused: what it can see, and how to go on. */

import { Play, Square, StepForward } from "lucide-react";
import { useState } from "react";
import { Button } from "../parts/buttons";
import { resume } from "../state/runs";
import { state } from "../state/store";
import type { JsonObject } from "../types";
import { useRemembered } from "./remembered";
import { Variables } from "./Variables";
import { type Overrides, valuesOf } from "./values";

export function Debugger({ stepId, variables }: { stepId: string; variables: JsonObject }) {
  const [overrides, setOverrides] = useRemembered<Overrides>(
    ["paused", state.watched?.run.id, stepId],
    new Map(),
  );
  const [isResumed, setResumed] = useState(false);
  const values = valuesOf(overrides, variables);
  const go = (mode: Parameters<typeof resume>[1]) => ({
    disabled: isResumed || (!values && mode !== "stop"),
    onClick: async () => setResumed(await resume(stepId, mode, values ?? {})),
  });
  return (
    <>
      <div className="buttons np-debug-buttons">
        <Button icon={Play} tone="primary" title="Run up to the next breakpoint" {...go("continue")}>
          Continue
        </Button>
        <Button icon={StepForward} title="Run this step, and pause before the next" {...go("stepOver")}>
          Step over
        </Button>
        <Button icon={Square} tone="danger" title="Cancel the run" {...go("stop")}>
          Stop
        </Button>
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
