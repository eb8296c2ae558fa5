/** The dialogs that pick a type or a step. */
import { isStep, labelAt, labelOf, typeOf } from "../model/graph";
import { canConnect, connect, type Outcome } from "../model/links";
import { TypeIcon } from "../parts/badges";
import { type Choice, Chooser } from "../parts/Chooser";
import { SCOPES } from "../parts/words";
import { addStep, goTo } from "../state/editing";
import { edit } from "../state/history";
import { type Insertion, isTrigger, shownDefinition, shownGraph, state } from "../state/store";
import type { DefinitionNode } from "../types";
import { gistOf, inPaletteOrder } from "./Palette";

const shownLabel = (id: string) => labelAt(shownDefinition(state), state.scope, id);

export function AddStep({ insertion }: { insertion: Insertion }) {
  const { after, onEdge } = insertion;
  const choices = inPaletteOrder(state.types, !(after || onEdge || state.scope.length)).map((type) => ({
    key: type.type,
    icon: <TypeIcon type={type} />,
    title: type.title,
    detail: gistOf(type),
    tag: `Runs on\n${SCOPES[type.scope].toLowerCase()}`,
    choose: () => addStep(type, insertion),
  }));
  const when =
    after &&
    (after.outcome === "failed"
      ? ` for when ${shownLabel(after.id)} fails`
      : ` after ${shownLabel(after.id)}`);
  return <Chooser title={onEdge ? "Insert a step" : `Add a step${when ?? ""}`} choices={choices} />;
}

function choiceOf(node: DefinitionNode, choose: () => void): Choice {
  const type = state.types[typeOf(node)];
  return {
    key: node.id,
    icon: <TypeIcon type={type} />,
    title: labelOf(node),
    detail: `${type?.title ?? typeOf(node)} · ${node.id}`,
    choose,
  };
}

export function FindStep() {
  const steps = shownGraph(state).nodes.filter(isStep);
  return <Chooser title="Find a step" choices={steps.map((node) => choiceOf(node, () => goTo(node.id)))} />;
}

export function ConnectTo({ source, outcome }: { source: string; outcome: Outcome }) {
  const graph = shownGraph(state);
  const targets = graph.nodes.filter(
    (node) => isStep(node) && !isTrigger(state, node) && canConnect(graph, source, node.id),
  );
  const choices = targets.map((node) =>
    choiceOf(node, () => edit((each) => connect(each, source, node.id, outcome))),
  );
  return (
    <Chooser
      title={`When ${shownLabel(source)} ${outcome === "failed" ? "fails" : "succeeds"}, go to`}
      choices={choices}
    />
  );
}
