/** These repeat the rules of workflows/definition/bus.py. */
import { deepEqual } from "node:assert/strict";
import { test } from "node:test";
import { resultsOf, visibleVariables } from "../src/forms/variables/visible";
import { edge, graph, step } from "./support";

const types = {
  manualTrigger: { category: "trigger", outputs: {} },
  check: { category: "action", outputs: { exists: { description: "If `it` is there.", type: "boolean" } } },
};
const start = step("start", "manualTrigger", { parameters: [{ name: "max size", type: "number" }] });
const NOTHING_KNOWN = { globals: [], inputs: {}, run: {}, steps: [] };

function visible(definition, nodeId, more = {}, known = undefined) {
  return visibleVariables({ definition, scope: [], types, nodeId, isAfter: false, ...more }, known);
}

const steps = (...given) => visible(...given).flatMap(({ path }) => /^(.*)\.output$/.exec(path)?.[1] ?? []);

test("a step sees its ancestors, the nearest first, and an edge its source too", () => {
  const definition = graph([start, "a", "b", "beside", "later"], "start>a", "a!b", "start>beside", "b>later");

  deepEqual(steps(definition, "b"), ["a", "start"]);
  deepEqual(steps(definition, "b", { isAfter: true }), ["b", "a", "start"]);
});

test("nothing is seen over a disabled edge or step, or behind a trigger", () => {
  const off = step("off", "log", {}, { disabled: true });
  const edges = ["a>off", "off>end", edge("b>end", { disabled: true }), "c>start", "start>end"];

  deepEqual(steps(graph([start, "a", "b", "c", off, "end"], ...edges), "end"), ["start"]);
});

test("a step goes by its alias, unless a template cannot name that", () => {
  const named = (id, outputVariable) => step(id, "log", {}, { outputVariable });

  deepEqual(steps(graph([named("a", "disk"), named("b", "x y"), "end"], "a>b", "b>end"), "end"), [
    "b",
    "disk",
  ]);
});

test("a loop's body sees its item and the loop's ancestors, but not the loop", () => {
  const loop = step("loop", "forEach", {
    itemParameterName: "host",
    inline: graph(["one", "two"], "one>two"),
  });
  const given = [graph([start, loop, "beside"], "start>loop", "start>beside"), "two", { scope: ["loop"] }];
  const inputs = visible(...given).filter(({ group }) => group === "Run inputs");

  deepEqual(steps(...given), ["one", "start"]);
  deepEqual(
    inputs.map(({ path, type }) => [path, type]),
    [
      ["manual.host", undefined],
      ["manual.index", "number"],
      ["manual['max size']", "number"],
    ],
  );
});

test("a trigger's settings see only the globals", () => {
  const known = { ...NOTHING_KNOWN, globals: [{ name: "a.b", value: "1", description: "" }] };

  deepEqual(
    visible(graph([start]), "start", {}, known).map(({ path }) => path),
    ["globals['a.b']"],
  );
});

test("params have their declared types, and only a script has items", () => {
  const definition = graph(
    [step("a", "check"), step("s", "runScript", { script: "$n = 1" }), "end"],
    "a>s",
    "s>end",
  );
  const typeOf = new Map(visible(definition, "end").map(({ path, type }) => [path, type]));

  deepEqual(
    ["a.param.exists", "a.success", "s.items"].map((path) => typeOf.get(path)),
    ["boolean", "boolean", "list"],
  );
  deepEqual(
    ["s.param.n", "a.items"].map((path) => typeOf.has(path)),
    [true, false],
  );
});

test("the last run adds paths, which are also what `sensitive` offers", () => {
  const seven = { text: "7", type: "number" };
  const known = {
    ...NOTHING_KNOWN,
    steps: [{ scope: [], id: "a", values: { "param.pin": seven, "json['a b']": seven } }],
  };
  const definition = graph([step("a", "check"), "end"], "a>end");

  deepEqual(
    visible(definition, "end", {}, known).flatMap(({ path, type, value }) => (value ? [[path, type]] : [])),
    [
      ["a.param.pin", "number"],
      ["a.json['a b']", "number"],
    ],
  );
  deepEqual(resultsOf(definition.nodes[0], [], types, known), ["exists", "pin", "json['a b']"]);
});
