/** Groups only frame nodes on the canvas. A member's position is relative to its group. */
import type { Definition, DefinitionNode } from "../types";
import {
  boundsOf,
  boxOf,
  freeName,
  groupsAround,
  isCollapsed,
  isGroup,
  mapNodes,
  patched,
  STEP_SIZE,
  sizeOf,
  withData,
} from "./graph";
import { asObject } from "./json";

export const GROUP_PADDING = { side: 40, top: 60 };

/** It stays where it is on the canvas. */
function withParent(graph: Definition, node: DefinitionNode, group?: DefinitionNode): DefinitionNode {
  if (groupsAround(graph, node)[0] === group) return node;
  const [box, origin] = [boxOf(graph, node), group ? boxOf(graph, group) : { x: 0, y: 0 }];
  return patched(node, { parentId: group?.id, position: { x: box.x - origin.x, y: box.y - origin.y } });
}

export function addGroup(
  graph: Definition,
  ids: ReadonlySet<string>,
  names: Set<string>,
): [Definition, string] {
  const members = graph.nodes.filter(
    (node) => ids.has(node.id) && !groupsAround(graph, node).some((group) => ids.has(group.id)),
  );
  const { x, y, width, height } = boundsOf(members.map((node) => boxOf(graph, node)));
  const { side, top } = GROUP_PADDING;
  const group: DefinitionNode = {
    id: freeName("group", names),
    type: "group",
    position: { x: x - side, y: y - top },
    style: { width: width + 2 * side, height: height + top + side },
    data: { label: "Group", disabled: true },
  };
  const adopted = graph.nodes.map((node) => (members.includes(node) ? withParent(graph, node, group) : node));
  return [{ ...graph, nodes: [group, ...adopted] }, group.id];
}

/** Frees the members of these groups. The groups themselves stay. */
export function ungroup(graph: Definition, ids: ReadonlySet<string>): Definition {
  return mapNodes(graph, (node) =>
    withParent(
      graph,
      node,
      groupsAround(graph, node).find((group) => !ids.has(group.id)),
    ),
  );
}

/** Each of these nodes joins the innermost open group that its middle lies in, or none. */
export function settleInGroups(graph: Definition, ids: ReadonlySet<string>): Definition {
  const isOpen = (node: DefinitionNode) =>
    isGroup(node) && ![node, ...groupsAround(graph, node)].some(isCollapsed);
  const open = graph.nodes.filter(isOpen).map((group) => ({ group, box: boxOf(graph, group) }));
  open.sort((a, b) => a.box.width * a.box.height - b.box.width * b.box.height);
  return mapNodes(graph, (node) => {
    if (!ids.has(node.id)) return node;
    const own = boxOf(graph, node);
    const [x, y] = [own.x + own.width / 2, own.y + own.height / 2];
    const around = open.find(
      ({ group, box }) =>
        x > box.x &&
        x < box.x + box.width &&
        y > box.y &&
        y < box.y + box.height &&
        // Only a larger group can hold a group, so that two never hold each other.
        (!isGroup(node) || own.width * own.height < box.width * box.height) &&
        !groupsAround(graph, group).includes(node),
    );
    return withParent(graph, node, around?.group);
  });
}

export function toggleCollapsed(group: DefinitionNode): DefinitionNode {
  const style = asObject(group.style);
  if (!isCollapsed(group)) {
    const collapsed = withData(group, { collapsed: true, expandedSize: sizeOf(group) });
    return { ...collapsed, style: { ...style, ...STEP_SIZE } };
  }
  const size = asObject(group.data.expandedSize);
  return { ...withData(group, { collapsed: false }), style: { ...style, ...size } };
}
