import type { NodeTypeInfo } from "../types";

// It holds every icon, so that a new node type or a plug-in can name any without a new bundle.
const ICONS = new URL("icons.svg", import.meta.url).href;

/** The type is undefined if this server does not have it. */
export function TypeIcon({ type }: { type: NodeTypeInfo | undefined }) {
  return (
    <span className="np-type-icon" data-category={type?.category}>
      <svg viewBox="0 0 24 24" aria-hidden="true">
        <use href={`${ICONS}#${type?.icon ?? "box"}`} />
      </svg>
    </span>
  );
}
