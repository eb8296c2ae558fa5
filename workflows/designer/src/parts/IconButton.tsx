import type { LucideIcon } from "lucide-react";
import { type CommandName, commands, isPossible, keyOf } from "../commands";
import { useDesigner } from "../state/store";

interface Props {
  icon: LucideIcon;
  label: string;
  onClick: () => void;
  shortcut?: string;
  disabled?: boolean;
}

export function IconButton({ icon: Icon, label, onClick, shortcut, disabled }: Props) {
  return (
    <button
      type="button"
      className="np-icon-button"
      aria-label={label}
      title={shortcut ? `${label} (${shortcut})` : label}
      disabled={disabled}
      onClick={(event) => {
        // On the canvas, the click would also select what the button sits on.
        event.stopPropagation();
        onClick();
      }}
    >
      <Icon size={16} />
    </button>
  );
}

export function CommandButton({ name }: { name: CommandName }) {
  const command = commands[name];
  const possible = useDesigner((s) => isPossible(command, s));
  return (
    <IconButton
      icon={command.icon}
      label={command.label}
      shortcut={keyOf(command)}
      disabled={!possible}
      onClick={command.run}
    />
  );
}
