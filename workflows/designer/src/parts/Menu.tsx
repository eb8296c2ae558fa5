import { type KeyboardEvent, type ReactNode, useLayoutEffect, useRef } from "react";
import type { Point } from "../model/graph";

const MARGIN = 8;

/** The up and down arrows go round among the items inside the handler's element. */
export function moveFocus(event: KeyboardEvent<HTMLElement>, selector = "[role=menuitem]"): void {
  const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!direction) return;
  event.preventDefault();
  const items = [...event.currentTarget.querySelectorAll<HTMLElement>(selector)];
  items.at((items.indexOf(document.activeElement as HTMLElement) + direction) % items.length)?.focus();
}

/** Its children have the role `menuitem`. `at` is its top left corner, as far as the window allows. */
export function Menu({ at, onClose, children }: { at: Point; onClose: () => void; children: ReactNode }) {
  const menu = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const element = menu.current;
    if (!element) return;
    // An automatic popover would close again when the right mouse button is released.
    element.showPopover();
    element.style.left = `${Math.min(at.x, innerWidth - element.offsetWidth - MARGIN)}px`;
    element.style.top = `${Math.min(at.y, innerHeight - element.offsetHeight - MARGIN)}px`;
    const opener = document.activeElement as HTMLElement | null;
    element.querySelector<HTMLElement>("[role=menuitem]")?.focus();
    const closeFromOutside = (event: Event) => element.contains(event.target as Node) || onClose();
    addEventListener("pointerdown", closeFromOutside, true);
    return () => {
      removeEventListener("pointerdown", closeFromOutside, true);
      if (element.contains(document.activeElement)) opener?.focus({ preventScroll: true });
    };
  }, [at, onClose]);
  return (
    <div
      ref={menu}
      className="np-menu"
      popover="manual"
      role="menu"
      onClick={onClose}
      onContextMenu={(event) => event.preventDefault()}
      onKeyDown={(event) => {
        if (event.key !== "Escape" && event.key !== "Tab") return moveFocus(event);
        event.preventDefault();
        onClose();
      }}
    >
      {children}
    </div>
  );
}
