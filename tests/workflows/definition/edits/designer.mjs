// Makes the designer's own deletions and pastes: a line of JSON in, a line of JSON out.
import { registerHooks } from "node:module";
import { createInterface } from "node:readline";

registerHooks({ resolve: (name, context, next) => next(name.startsWith("./") ? `${name}.ts` : name, context) });
const model = (name) => import(`../../../../workflows/designer/src/model/${name}.ts`);
const [{ extract, insert }, { graphAt, namesInUse, withGraphAt }, { newStep }, { remove }] = await Promise.all(
  ["copies", "graph", "nodes", "removing"].map(model),
);

const at = { x: 0, y: 0 };
const edits = {
  delete: (_, graph, ids) => ({ graph: remove(graph, { nodes: ids, edges: new Set() }) }),
  paste: (definition, graph, ids) => insert(definition, graph, extract(graph, ids), at),
  add(definition, graph, [type]) {
    const step = newStep(graph, namesInUse(definition), { type, title: type }, at);
    return { graph: { ...graph, nodes: [...graph.nodes, step] } };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { edit, definition, loops, ids } = JSON.parse(line);
  const { graph, names } = edits[edit](definition, graphAt(definition, loops), new Set(ids));
  console.log(JSON.stringify({ definition: withGraphAt(definition, loops, graph), names }));
}
