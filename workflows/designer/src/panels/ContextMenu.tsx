import { type CommandName, commands, isPossible, keyOf } from "../commands";
import { Menu } from "../parts/Menu";
import { state, update, useDesigner } from "../state/store";

const FOR_SELECTION: CommandName[] = [
  "add",
  "connect",
  "connectFailure",
  "body",
  "disable",
  "breakpoint",
  "group",
  "copy",
  "cut",
  "duplicate",
  "remove",
];
const FOR_CANVAS: CommandName[] = ["add", "note", "paste", "selectAll", "tidy", "find", "fit"];

const close = () => update({ menu: null });

export function CommandList({ names, role }: { names: CommandName[]; role?: "menuitem" }) {
  const possible = names.map((name) => commands[name]).filter((command) => isPossible(command, state));
  return possible.map((command) => (
    <button type="button" role={role} key={command.label} onClick={command.run}>
      <command.icon size={15} /> {command.label} <kbd>{keyOf(command)}</kbd>
    </button>
  ));
}

export function ContextMenu() {
  const at = useDesigner((s) => s.menu);
  const names = useDesigner((s) =>
    s.selection.nodes.size + s.selection.edges.size ? FOR_SELECTION : FOR_CANVAS,
  );
  if (!at || !names.some((name) => isPossible(commands[name], state))) return null;
  return (
    <Menu at={at} onClose={close}>
      <CommandList names={names} role="menuitem" />
    </Menu>
  );
}
