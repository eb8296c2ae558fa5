import { ChevronLeft, ChevronRight, ChevronsRight, type LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";
import { type CommandName, commands, isPossible, keyOf } from "../commands";
import { useDesigner } from "../state/store";

interface ButtonProps extends ComponentProps<"button"> {
  icon?: LucideIcon;
  tone?: "primary" | "danger";
}

/** A double click counts once, also if the server has answered before its second half. */
export function Button({ icon: Icon, tone, children, onClick, ...rest }: ButtonProps) {
  return (
    <button
      type="button"
      className={tone ? `btn ${tone}` : "btn"}
      {...rest}
      onClick={(event) => (event.detail > 1 ? event.preventDefault() : onClick?.(event))}
    >
      {Icon && <Icon size={14} />} {children}
    </button>
  );
}

interface IconButtonProps extends ComponentProps<"button"> {
  icon: LucideIcon;
  label: string;
  onClick: () => void;
  shortcut?: string;
  size?: number;
}

export function IconButton({ icon: Icon, label, onClick, shortcut, size = 16, ...rest }: IconButtonProps) {
  return (
    <button
      type="button"
      className="np-icon-button"
      aria-label={label}
      title={shortcut ? `${label} (${shortcut})` : label}
      {...rest}
      onClick={(event) => {
        // On the canvas, the click would also select what the button sits on.
        event.stopPropagation();
        onClick();
      }}
    >
      <Icon size={size} />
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

interface PagerProps {
  page: number;
  pages: number;
  onTurn: (page: number) => void;
}

export function Pager({ page, pages, onTurn }: PagerProps) {
  if (pages < 2) return null;
  const turnTo = (other: number) => ({
    disabled: other === page || other < 1 || other > pages,
    onClick: () => onTurn(other),
  });
  return (
    <div className="np-pager">
      <IconButton icon={ChevronLeft} label="Previous page" {...turnTo(page - 1)} />
      <span>
        Page {page} of {pages}
      </span>
      <IconButton icon={ChevronRight} label="Next page" {...turnTo(page + 1)} />
      <IconButton icon={ChevronsRight} label="Last page" {...turnTo(pages)} />
    </div>
  );
}
