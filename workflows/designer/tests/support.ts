export function step(id, type = "log", config = {}, data = {}) {
  return { id, type: "activity", position: { x: 0, y: 0 }, data: { activityType: type, config, ...data } };
}

/** `a>b` is an edge on success, `a!b` one on failure, and `a-b` one without a condition. */
export function edge(written, data = {}) {
  const [source, sign, target] = written.split(/([>!-])/);
  const condition = { ">": `${source}.success`, "!": `${source}.failed` }[sign];
  return { id: `${source}-${target}`, source, target, data: { ...(condition && { condition }), ...data } };
}

/** A node may be given by its id, and an edge as `edge` takes it. */
export function graph(nodes, ...edges) {
  return {
    nodes: nodes.map((each) => (typeof each === "string" ? step(each) : each)),
    edges: edges.map((each) => (typeof each === "string" ? edge(each) : each)),
  };
}

export const dataOf = (definition, id) => definition.nodes.find((node) => node.id === id).data;
