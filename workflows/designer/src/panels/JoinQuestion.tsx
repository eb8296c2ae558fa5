/** Asked when a change makes it unclear whether a step needs all its incoming edges. */

import { useState } from "react";
import { JoinChoice } from "../forms/parts";
import { labelOf, nodesById, withData } from "../model/graph";
import { activeEdgesInto } from "../model/joins";
import { describeCondition, meaningOf } from "../model/links";
import { Button } from "../parts/buttons";
import { Modal } from "../parts/Modal";
import { replaceNode } from "../state/editing";
import { shownGraph, state, update, useDesigner } from "../state/store";
import type { DefinitionEdge } from "../types";

const WHEN = { success: "on success", failed: "on failure", always: "always" };

const next = () => update({ joinsToAsk: state.joinsToAsk.slice(1) });

export function JoinQuestion({ id }: { id: string }) {
  const graph = useDesigner(shownGraph);
  const [join, setJoin] = useState("");
  const node = nodesById(graph).get(id);
  if (!node) return null;

  function inWords(edge: DefinitionEdge): string {
    const source = nodesById(graph).get(edge.source);
    const meaning = meaningOf(edge, source);
    const when = meaning === "condition" ? describeCondition(edge) : WHEN[meaning];
    return `From ${source ? labelOf(source) : edge.source}: ${when}`;
  }

  return (
    <Modal title={`When should “${labelOf(node)}” run?`} onClose={next}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          replaceNode(withData(node, { join }));
          next();
        }}
      >
        <div>
          <p>Several edges lead to it, and in a run only some of their conditions may hold.</p>
          <ul className="np-ways-in">
            {activeEdgesInto(graph)
              .get(id)
              ?.map((edge) => (
                <li key={edge.id}>{inWords(edge)}</li>
              ))}
          </ul>
        </div>
        <JoinChoice join={join} onChange={setJoin} />
        <p className="np-quiet">Either way it waits for every step before it. You can change this later.</p>
        <footer>
          <Button onClick={next}>Decide later</Button>
          <Button type="submit" tone="primary">
            Apply
          </Button>
        </footer>
      </form>
    </Modal>
  );
}
