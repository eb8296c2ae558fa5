/** The side panel: the settings and the result of what is selected. */
import { Maximize2, Minimize2, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { PANEL_HANDLERS } from "../canvas/gestures";
import { focusSelection } from "../canvas/view";
import type { CommandName } from "../commands";
import { EdgeForm } from "../forms/EdgeForm";
import { NodeForm } from "../forms/NodeForm";
import { isGroup, isStep, labelOf, nodesById, typeOf } from "../model/graph";
import { TypeIcon } from "../parts/badges";
import { CommandButton, IconButton } from "../parts/buttons";
import { Guarded } from "../parts/Failure";
import { counted } from "../parts/words";
import { StepResult } from "../running/StepResult";
import { StepTest } from "../running/StepTest";
import { select } from "../state/editing";
import {
  isEditable,
  isTrigger,
  selectedNode,
  shownGraph,
  shownRun,
  update,
  useDesigner,
} from "../state/store";
import type { DefinitionEdge, DefinitionNode } from "../types";
import { LockHint } from "./Banners";
import { CommandList } from "./ContextMenu";
import { DecorationForm } from "./DecorationForm";

const AGENT_TYPES = new Set(["aiAgent", "aiAgentTeam"]);

interface FrameProps {
  icon?: ReactNode;
  title: string;
  subtitle: string;
  tools?: CommandName[];
  tabs?: ReactNode;
  children: ReactNode;
}

function Frame({ icon, title, subtitle, tools = [], tabs, children }: FrameProps) {
  const editable = useDesigner(isEditable);
  const isWide = useDesigner((s) => s.isPanelWide);
  return (
    <aside
      className={isWide ? "np-inspector is-wide" : "np-inspector"}
      aria-label="Side panel"
      {...PANEL_HANDLERS}
    >
      <header>
        {icon}
        <div className="np-two-lines">
          <h2 title={title}>{title}</h2>
          <span>{subtitle}</span>
        </div>
        {editable && tools.map((name) => <CommandButton key={name} name={name} />)}
        <IconButton
          icon={isWide ? Minimize2 : Maximize2}
          label={isWide ? "Narrow the panel" : "Widen the panel"}
          onClick={() => update({ isPanelWide: !isWide })}
        />
        <IconButton
          icon={X}
          label="Close the panel"
          onClick={() => {
            focusSelection();
            select([]);
          }}
        />
      </header>
      {tabs}
      <div className="np-inspector-body np-scrolling" tabIndex={-1}>
        <Guarded>{children}</Guarded>
      </div>
    </aside>
  );
}

function StepPanel({ node }: { node: DefinitionNode }) {
  const runId = useDesigner((s) => shownRun(s)?.run.id);
  const step = useDesigner((s) => shownRun(s)?.steps.get(node.id));
  const showsResult = useDesigner((s) => s.tab === "runs" || step !== undefined);
  // Once the draft has moved on from the run, the user is editing again.
  const isEditing = useDesigner((s) => s.tab === "editor" && s.watched?.definition !== s.draft.definition);
  const usualTab = showsResult && (!isEditing || step?.status === "Paused") ? "Result" : "Settings";
  const canTest = useDesigner(
    (s) => s.tab === "editor" && s.workflow.capabilities.canEdit && !isTrigger(s, node),
  );
  const canRead = useDesigner((s) => s.workflow.capabilities.canEdit);
  // A new run or a pause brings the result back to the front.
  const occasion = `${runId} ${step?.status === "Paused"}`;
  const [chosen, setChosen] = useState({ tab: "", occasion });
  const tabs = ["Settings", ...(showsResult ? ["Result"] : []), ...(canTest ? ["Test"] : [])];
  const tab = chosen.occasion === occasion && tabs.includes(chosen.tab) ? chosen.tab : usualTab;
  const type = useDesigner((s) => s.types[typeOf(node)]);
  return (
    <Frame
      icon={<TypeIcon type={type} />}
      title={labelOf(node)}
      subtitle={`${type?.title ?? typeOf(node)} · ${node.id}`}
      tools={["breakpoint", "disable", "remove"]}
      tabs={
        tabs.length > 1 && (
          <nav className="np-tabs" aria-label="Parts of the step">
            {tabs.map((name) => (
              <button
                type="button"
                key={name}
                aria-pressed={name === tab}
                onClick={() => setChosen({ tab: name, occasion })}
              >
                {name}
              </button>
            ))}
          </nav>
        )
      }
    >
      {tab === "Settings" && <LockHint />}
      {tab === "Settings" && canRead && <NodeForm node={node} />}
      {tab === "Settings" && !canRead && (
        <p className="np-nothing">
          Settings can hold secrets, so only those who may edit this workflow see them.
        </p>
      )}
      {tab === "Result" && runId && step && (
        <StepResult
          key={runId}
          runId={runId}
          step={step}
          hasJournal={AGENT_TYPES.has(String(node.data.activityType))}
        />
      )}
      {tab === "Result" && !step && (
        <p className="np-nothing">
          {runId
            ? "The run has not come to this step."
            : "To see results in here, choose an item under the loop's result."}
        </p>
      )}
      {tab === "Test" && <StepTest node={node} />}
    </Frame>
  );
}

function EdgePanel({ edge }: { edge: DefinitionEdge }) {
  const nodes = nodesById(useDesigner(shownGraph));
  const ends = [edge.source, edge.target]
    .map((id) => nodes.get(id))
    .map((node) => (node ? labelOf(node) : "?"));
  return (
    <Frame title={ends.join(" → ")} subtitle="Edge" tools={["add", "disable", "remove"]}>
      <LockHint />
      <EdgeForm edge={edge} />
    </Frame>
  );
}

export function Inspector() {
  const node = useDesigner(selectedNode);
  const { nodes, edges } = useDesigner((s) => s.selection);
  const edge = useDesigner((s) =>
    edges.size === 1 && !nodes.size ? shownGraph(s).edges.find(({ id }) => edges.has(id)) : undefined,
  );
  const readOnly = !useDesigner(isEditable);
  // Opening it in the middle of a box selection would resize the canvas under the pointer.
  const isBoxing = useDesigner((s) => s.isBoxSelecting);
  const isForMenu = useDesigner((s) => s.selection === s.selectionForMenu);
  if (isBoxing || isForMenu) return null;
  if (edge) return <EdgePanel key={edge.id} edge={edge} />;
  if (node && isStep(node)) return <StepPanel key={node.id} node={node} />;
  if (node) {
    return (
      <Frame
        key={node.id}
        title={isGroup(node) ? labelOf(node) : "Sticky note"}
        subtitle="It never runs."
        tools={["remove"]}
      >
        <LockHint />
        <DecorationForm node={node} readOnly={readOnly} />
      </Frame>
    );
  }
  if (nodes.size < 2) return null;
  return (
    <Frame
      title={`${counted(nodes.size, "node")} selected`}
      subtitle={readOnly ? "" : "Drag one to move them all."}
    >
      <div className="np-commands">
        <CommandList names={["group", "disable", "breakpoint", "copy", "cut", "duplicate", "remove"]} />
      </div>
    </Frame>
  );
}
