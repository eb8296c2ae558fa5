/** The settings of a node that lie outside its config, described as a config would be. */
import { shapeOf } from "./shape";

export const NODE_DATA = shapeOf({
  properties: {
    label: { type: "string", "x-templates": false },
    targetMachineId: { type: "string", "x-pick": "machine" },
    credentialId: { type: "string", "x-pick": "credential", default: "The machine's own" },
    outputVariable: {
      type: "string",
      description: "Later steps read this one as `{{NAME.output}}`. Its id works too.",
      "x-templates": false,
    },
    join: {
      title: "With several incoming edges, wait for",
      enum: ["all", "any"],
      default: "all",
      description: "With `any`, one open edge is enough, as for a shared error handler.",
      "x-templates": false,
    },
    disabled: {
      type: "boolean",
      description: "The step is skipped, and its edges are dropped.",
      "x-templates": false,
    },
    breakpoint: {
      type: "boolean",
      description: "A debug run pauses before this step.",
      "x-templates": false,
    },
    breakpointCondition: {
      type: "string",
      description: "A template. There is no pause if it yields nothing, `false`, `0` or `no`.",
      "x-when": { breakpoint: [true] },
    },
  },
});

/** With the placeholders that depend on the node. */
export function nodeDataShape(placeholders: Record<string, string>) {
  const properties = NODE_DATA.properties.map((each) =>
    each.key in placeholders ? { ...each, shape: { ...each.shape, default: placeholders[each.key] } } : each,
  );
  return { ...NODE_DATA, properties };
}
