import { deepEqual, equal } from "node:assert/strict";
import { test } from "node:test";
import { extract, insert } from "../src/model/copies";
import { boxOf, graphAt, stepNames, withGraphAt } from "../src/model/graph";
import { addGroup } from "../src/model/groups";
import { joinsEdges, joinsToAsk, needsJoin } from "../src/model/joins";
import { readDefinition } from "../src/model/layout";
import { connect, describeCondition, insertOnEdge, meaningOf, reconnect } from "../src/model/links";
import { merged } from "../src/model/merging";
import { newStep, toggle } from "../src/model/nodes";
import { place } from "../src/model/problems";
import { remove } from "../src/model/removing";
import { dataOf, edge, graph, step } from "./support";

const links = ({ edges }) => edges.map((each) => `${each.source} ${each.target} ${each.data.condition}`);
const selected = (nodes, edges = []) => ({ nodes: new Set(nodes), edges: new Set(edges) });
const custom = { conditionExpression: { type: "comparison" } };

test("a new edge has a condition, and one that repeats or closes a cycle is not drawn", () => {
  const drawn = connect(connect(graph(["a", "b", "c"]), "a", "b", "success"), "b", "c", "failed");

  deepEqual(links(drawn), ["a b a.success", "b c b.failed"]);
  equal(connect(drawn, "a", "b", "failed"), drawn);
  equal(connect(drawn, "c", "a", "success"), drawn);
});

test("a step tolerates its failure while an enabled edge handles it", () => {
  const handled = connect(graph(["a", "b"]), "a", "b", "failed");

  deepEqual(dataOf(handled, "a").config, { onError: "tolerate" });
  deepEqual(dataOf(remove(handled, selected([], ["a-b"])), "a").config, {});
  deepEqual(dataOf(toggle(handled, selected(["b"]), "disabled"), "a").config, {});
});

test("the edges out of a decision take its cases in turn", () => {
  const decision = step("d", "decision", { cases: [{ name: "large" }] });
  const drawn = ["a", "b"].reduce(
    (each, to) => connect(each, "d", to, "success"),
    graph([decision, "a", "b"]),
  );

  deepEqual(drawn.edges.map(describeCondition), ["large", "default"]);
});

test("an edge means what its source alone decides", () => {
  const source = step("a", "log", {}, { outputVariable: "Disk" });
  const meanings = [undefined, " Always ", "a.success", "disk.FAILED", "other.success"].map((condition) =>
    meaningOf(edge("a-b", { condition }), source),
  );

  deepEqual(meanings, ["always", "always", "success", "failed", "condition"]);
});

test("an edge keeps its meaning when a step is inserted, removed or put in its source's place", () => {
  const before = graph(["a", "b", "new"], edge("a-b", { condition: "always" }));
  const inserted = insertOnEdge(before, "a-b", "new");

  deepEqual(links(inserted), ["a new always", "new b new.success"]);
  deepEqual(links(remove(inserted, selected(["new"]))), ["a b always"]);
  deepEqual(links(reconnect(graph(["a", "b", "c"], "a!b"), "a-b", "c", "b")), ["c b c.failed"]);
});

test("a new step leaves `join` and `onlyWhenFired` to their defaults", () => {
  for (const category of ["action", "trigger"]) {
    const { id, data } = newStep(
      graph([]),
      new Set(["x"]),
      { type: "x", title: "X", category },
      { x: 0, y: 0 },
    );

    deepEqual([id, data], ["x2", { label: "X", activityType: "x", config: {} }]);
  }
});

test("`join` is needed where one of several active edges has a failure or custom condition", () => {
  const needs = (end, ...edges) =>
    needsJoin(graph(["a", "b", step("off", "log", {}, { disabled: true }), end], ...edges), end);
  const [end, junction] = [step("end"), step("end", "junction")];

  equal(needs(end, "a>end", "b!end"), true);
  equal(needs(end, "a>end", edge("b-end", custom)), true);
  equal(needs(end, "a>end", edge("b-end", { condition: "a.success" })), true);
  equal(needs(end, "a>end", edge("b-end", { condition: "always" })), false);
  equal(needs(end, "b!end"), false);
  equal(needs(end, "a>end", edge("b!end", { disabled: true })), false);
  equal(needs(end, "a>end", "off!end"), false);
  equal(needs(junction, "a>end", "b!end"), true);
  equal(needs(junction, "a>end", edge("b-end", custom)), false);
  equal(needs(step("end", "junction", { mode: "waitAny" }), "a>end", "b!end"), false);
  equal(joinsEdges(graph(["a", "b", end], "a>end", "b>end"), end), true);
});

test("the question is asked once, and not where `join` is set", () => {
  const before = graph(["a", "b", "c", "end"], "a>end");
  const after = connect(before, "b", "end", "failed");
  const decided = graph(["a", "b", step("end", "log", {}, { join: "all" })], "a>end");

  deepEqual(joinsToAsk(before, after), ["end"]);
  deepEqual(joinsToAsk(after, connect(after, "c", "end", "failed")), []);
  deepEqual(joinsToAsk(decided, connect(decided, "b", "end", "failed")), []);
});

const ORIGIN = { x: 0, y: 0 };
const asks = (name) => ({
  type: "comparison",
  left: { kind: "variable", source: "manual", name },
  op: "isTrue",
});

test("deleting a step keeps the conditions of both its edges", () => {
  const without = (into) =>
    remove(graph(["a", "b", "c"], into, edge("b-c", { conditionExpression: asks("x") })), selected(["b"]))
      .edges;
  const succeeded = {
    type: "comparison",
    left: { kind: "variable", stepId: "a", field: "success" },
    op: "isTrue",
  };

  deepEqual(without("a-b"), [{ ...edge("a-b", { conditionExpression: asks("x") }), target: "c" }]);
  deepEqual(without("a>b")[0].data, {
    conditionExpression: { type: "group", op: "AND", children: [succeeded, asks("x")] },
  });
});

test("deleting a step leaves a gap where one edge cannot mean the same", () => {
  const readsIt = { ...asks(""), left: { kind: "variable", stepId: "b" } };
  for (const [middle, ...edges] of [
    ["b", "a>b", "b!c"],
    ["b", "a>b", edge("b-c", { conditionExpression: readsIt })],
    ["b", "a>b", edge("b>c", { disabled: true })],
    ["b", "a>b", "b>c", "other>c"],
    [step("b", "log", {}, { disabled: true }), "a>b", "b>c"],
  ]) {
    const left = remove(graph(["a", middle, "c", "other"], ...edges), selected(["b"])).edges;

    deepEqual(
      left.filter(({ source }) => source === "a"),
      [],
    );
  }
});

test("a copy gets free names, and a dangling reader only if it was cut from there", () => {
  const original = graph([step("a", "log", {}, { outputVariable: "disk" }), "b"], "a!b");
  const copy = extract(original, new Set(["a", "b"]));
  const rest = graph([step("c", "log", { message: "line\na.output" })]);

  const pasted = insert(original, original, copy, ORIGIN);

  deepEqual(pasted.names, { a: "a2", disk: "disk2", b: "b2" });
  equal(links(pasted.graph).at(-1), "a2 b2 a2.failed");
  deepEqual(insert(rest, rest, copy, ORIGIN).ids, ["a2", "b"]);
  deepEqual(insert(rest, rest, copy, ORIGIN, true).ids, ["a", "b"]);
});

test("what the server respelled joins what was edited meanwhile", () => {
  const says = (id, text, more = {}) => step(id, "log", { [text]: text, ...more });
  const [sent, respelled] = ["old", "new"].map((text) => graph([says("a", text), says("b", text)]));

  const current = graph([says("b", "old", { level: "warn" }), says("c", "old")]);

  deepEqual(merged(sent, respelled, current), graph([says("b", "new", { level: "warn" }), says("c", "old")]));
});

test("grouping moves nothing on the canvas", () => {
  const before = graph([{ ...step("a"), position: { x: 300, y: 500 } }]);
  const [after] = addGroup(before, new Set(["a"]), stepNames(before));

  deepEqual(boxOf(after, after.nodes.at(-1)), boxOf(before, before.nodes[0]));
});

test("a loop's body is changed in place, and its problems are placed in it", () => {
  const outer = graph([step("loop", "forEach", { items: "x", inline: graph([]) })]);
  const changed = withGraphAt(outer, ["loop"], graph(["inner"]));
  const problem = {
    node: "loop",
    edge: null,
    field: "config.inline.nodes[0].data.config.message",
    message: "",
  };

  deepEqual([graphAt(changed, ["loop"]), dataOf(changed, "loop").config.items], [graph(["inner"]), "x"]);
  deepEqual(place(problem, changed), { ...problem, node: "inner", field: "config.message", scope: ["loop"] });
});

test("text without a graph is no definition", () => {
  for (const text of ["", "1.50", "[]", '{"nodes": [1.50]}', '{"nodes": [{"id": "a", "data": 1.0}]}']) {
    equal(readDefinition(text), null, text);
  }
});
