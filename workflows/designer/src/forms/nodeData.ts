/** The settings of an edge, and those of a node that lie outside its config, described as a config would be. */
import { type Shape, shapeOf } from "./shape";

const TEMPLATED = { type: "string", "x-templates": true };

export const EDGE_DATA = shapeOf({
  "x-templates": false,
  properties: {
    conditionExpression: { title: "Condition", "x-widget": "condition", "x-templates": true },
    condition: {
      type: "string",
      title: "Outcome of a step",
      description: "`STEP.success` or `STEP.failed`.",
    },
    label: { type: "string", description: "Shown on the canvas." },
    disabled: { type: "boolean", description: "Runs go on as if this edge were not there." },
  },
});

/** The defaults are only placeholders. */
export function nodeDataShape(nodeId: string, needsTarget: boolean): Shape {
  return shapeOf({
    "x-templates": false,
    properties: {
      label: { type: "string", default: nodeId },
      targetMachineId: {
        title: "Target machine",
        ...TEMPLATED,
        "x-pick": "machine",
        default: needsTarget ? "Choose a machine, or type a host name" : "This server",
      },
      credentialId: {
        title: "Credential",
        ...TEMPLATED,
        "x-pick": "credential",
        default: "The machine's own",
      },
      outputVariable: {
        title: "Output variable",
        type: "string",
        default: nodeId,
        description: "Later steps read this one as `{{NAME.output}}`. Its id works too.",
      },
      disabled: { type: "boolean", description: "The step is skipped, and its edges are dropped." },
      breakpoint: { type: "boolean", description: "A debug run pauses before this step." },
      breakpointCondition: {
        title: "Breakpoint condition",
        ...TEMPLATED,
        description: "A template. There is no pause if it yields nothing, `false`, `0` or `no`.",
        "x-when": { breakpoint: [true] },
      },
    },
  });
}
