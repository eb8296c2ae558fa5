import { PanelLeftClose, PanelLeftOpen } from "lucide-react";
import { useState } from "react";
import { TypeIcon } from "../parts/badges";
import { IconButton } from "../parts/buttons";
import { matching } from "../parts/Chooser";
import { moveFocus } from "../parts/Menu";
import { SCOPE_MEANINGS, SCOPES } from "../parts/words";
import { addStep, usualInsertion } from "../state/editing";
import { useDesigner } from "../state/store";
import type { NodeTypeInfo } from "../types";

export const DRAGGED_TYPE = "application/x-nodepilot-type";

const CATEGORIES = { trigger: "Triggers", controlFlow: "Control flow", logic: "Logic", action: "Actions" };

export function inPaletteOrder(types: Record<string, NodeTypeInfo>, withTriggers: boolean): NodeTypeInfo[] {
  const order = Object.keys(CATEGORIES);
  return Object.values(types)
    .filter((type) => withTriggers || type.category !== "trigger")
    .sort((a, b) => order.indexOf(a.category) - order.indexOf(b.category) || a.title.localeCompare(b.title));
}

export const gistOf = (type: NodeTypeInfo) => type.description.split("\n\n")[0]?.replaceAll("`", "") ?? "";

/** Tab stops at the first entry only, or the canvas would be dozens of stops away. The arrows go on. */
function Entry({ type, isFirst }: { type: NodeTypeInfo; isFirst: boolean }) {
  return (
    <button
      type="button"
      draggable
      tabIndex={isFirst ? 0 : -1}
      aria-label={`Add ${type.title}`}
      title={`${gistOf(type)}\n${SCOPE_MEANINGS[type.scope]}.`}
      onClick={() => addStep(type, usualInsertion())}
      onDragStart={(event) => event.dataTransfer.setData(DRAGGED_TYPE, type.type)}
    >
      <TypeIcon type={type} />
      <span className="np-palette-title">{type.title}</span>
      <span className="np-tag">{SCOPES[type.scope]}</span>
    </button>
  );
}

export function Palette() {
  const types = useDesigner((s) => s.types);
  const isBody = useDesigner((s) => s.scope.length > 0);
  const [typed, setTyped] = useState("");
  const [isOpen, setOpen] = useState(innerWidth > 1100);
  const toggle = (
    <IconButton
      key="toggle"
      icon={isOpen ? PanelLeftClose : PanelLeftOpen}
      label={isOpen ? "Hide the palette" : "Show the palette"}
      onClick={() => setOpen(!isOpen)}
    />
  );
  if (!isOpen)
    return (
      <aside className="np-palette is-closed" aria-label="Palette">
        <header>{toggle}</header>
      </aside>
    );
  const found = matching(inPaletteOrder(types, !isBody), typed, (type) => `${type.type} ${type.description}`);
  return (
    <aside
      className="np-palette"
      aria-label="Palette"
      onKeyDown={(event) => moveFocus(event, "input, section > button")}
    >
      <header>
        <input
          type="search"
          aria-label="Search the palette"
          placeholder="Search steps"
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
          onKeyDown={(event) => event.key === "Enter" && found[0] && addStep(found[0], usualInsertion())}
        />
        {toggle}
      </header>
      <div className="np-scrolling">
        {[...Map.groupBy(found, (type) => type.category)].map(([category, members]) => (
          <section key={category}>
            <header>
              <h2>{CATEGORIES[category]}</h2>
              <span className="np-tag">Runs on</span>
            </header>
            {members.map((type) => (
              <Entry key={type.type} type={type} isFirst={type === found[0]} />
            ))}
          </section>
        ))}
        {!found.length && <p className="np-nothing">No step matches. “Run script” can do almost anything.</p>}
      </div>
    </aside>
  );
}
