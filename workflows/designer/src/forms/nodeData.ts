/** The settings of a node that lie outside its config, described as a config would be. */
import { type Shape, shapeOf } from "./shape";

const TEMPLATED = { type: "string", "x-templates": true };

/** The defaults are only placeholders. */
export function nodeDataShape(nodeId: string, needsTarget: boolean): Shape {
  return shapeOf({
    "x-templates": false,
    properties: {
      label: { type: "string", default: nodeId },
      targetMachineId: {
        ...TEMPLATED,
        "x-pick": "machine",
        default: needsTarget ? "Choose a machine, or type a host name" : "This server",
      },
      credentialId: { ...TEMPLATED, "x-pick": "credential", default: "The machine's own" },
      outputVariable: {
        type: "string",
        default: nodeId,
        description: "Later steps read this one as `{{NAME.output}}`. Its id works too.",
      },
      disabled: { type: "boolean", description: "The step is skipped, and its edges are dropped." },
      breakpoint: { type: "boolean", description: "A debug run pauses before this step." },
      breakpointCondition: {
        ...TEMPLATED,
        description: "A template. There is no pause if it yields nothing, `false`, `0` or `no`.",
        "x-when": { breakpoint: [true] },
      },
    },
  });
}
