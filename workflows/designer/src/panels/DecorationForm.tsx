/** The settings of a sticky note or a group. */
import { COLOURS } from "../canvas/Decorations";
import { isGroup, textOf, withData } from "../model/graph";
import { Field, Select } from "../parts/inputs";
import { replaceNode } from "../state/editing";
import type { DefinitionNode } from "../types";

export function DecorationForm({ node, readOnly }: { node: DefinitionNode; readOnly: boolean }) {
  const set = (key: string, value: unknown) => replaceNode(withData(node, { [key]: value }), key);
  const colour = textOf(node.data.color);
  const colours = [...new Set(["", ...Object.keys(COLOURS), colour])];
  return (
    <fieldset className="np-stack" disabled={readOnly}>
      {isGroup(node) ? (
        <Field label="Label" hint="Drag steps in and out. Deleting the group keeps them.">
          <input value={textOf(node.data.label)} onChange={(event) => set("label", event.target.value)} />
        </Field>
      ) : (
        <>
          <Field label="Text">
            <textarea
              rows={10}
              value={textOf(node.data.text)}
              onChange={(event) => set("text", event.target.value)}
            />
          </Field>
          <Field label="Font size">
            <input
              type="number"
              min={8}
              max={96}
              placeholder="14"
              value={Number(node.data.fontSize) || ""}
              onChange={(event) => set("fontSize", Number(event.target.value) || undefined)}
            />
          </Field>
        </>
      )}
      <Field label="Colour">
        <Select
          value={colour}
          options={colours.map((name) => [name, name || "default"])}
          onChoose={(name) => set("color", name || undefined)}
        />
      </Field>
    </fieldset>
  );
}
