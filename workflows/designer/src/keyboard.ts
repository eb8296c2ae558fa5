/** Keys and the clipboard, for the whole page. */
import { focusSelection, pointerOrMiddle } from "./canvas/view";
import { commands, copy, isPossible } from "./commands";
import { goTo, openScope, paste, removeSelection, select } from "./state/editing";
import { isEditable, state } from "./state/store";

const isIn = (event: Event, selector: string) =>
  event.target instanceof Element && !!event.target.closest(selector);
const isTyping = (event: Event) => isIn(event, "input, textarea, select, [contenteditable]");
const isCovered = () => document.querySelector("dialog[open], [popover]:popover-open") !== null;

function nameOf(event: KeyboardEvent): string {
  const isLetter = /^[a-z]$/i.test(event.key);
  // Some layouts need Shift for a digit or a symbol, so it only counts with a letter.
  const held = [
    (event.ctrlKey || event.metaKey) && "Mod",
    event.altKey && "Alt",
    isLetter && event.shiftKey && "Shift",
  ];
  return [...held.filter(Boolean), isLetter ? event.key.toUpperCase() : event.key].join("+");
}

/** Out of the side panel, then out of the selection, then out of a loop's body. */
function stepBack(event: KeyboardEvent): void {
  const loop = state.scope.at(-1);
  if (isIn(event, ".np-inspector, .np-palette")) focusSelection();
  else if (state.selection.nodes.size || state.selection.edges.size) select([]);
  else if (loop !== undefined) {
    openScope(state.scope.slice(0, -1));
    goTo(loop);
    focusSelection();
  }
}

function onKeyDown(event: KeyboardEvent): void {
  if (event.defaultPrevented || isCovered()) return;
  const name = nameOf(event);
  if (name === "Escape" && !isIn(event, ".react-flow__node, .react-flow__edge")) stepBack(event);
  const command = Object.values(commands).find(
    ({ keys, isClipboard }) => !isClipboard && keys.includes(name),
  );
  if (!command || (isTyping(event) && !command.whileTyping)) return;
  // A stray key on one of a form's buttons must not delete or disable the step.
  if (isIn(event, ".np-inspector-body") && !name.startsWith("Mod+")) return;
  event.preventDefault();
  // A key that is held down must not start run after run.
  if (event.repeat && command === commands.run) return;
  if (isPossible(command, state)) command.run();
}

function onCopyOrCut(event: ClipboardEvent): void {
  if (isTyping(event) || isCovered() || getSelection()?.toString() || !isPossible(commands.copy, state))
    return;
  event.preventDefault();
  event.clipboardData?.setData("text/plain", copy());
  if (event.type === "cut" && isEditable(state)) removeSelection();
}

function onPaste(event: ClipboardEvent): void {
  if (isTyping(event) || isCovered() || !isEditable(state)) return;
  paste(event.clipboardData?.getData("text/plain") ?? "", pointerOrMiddle());
}

export function listenToKeyboard(): void {
  addEventListener("keydown", onKeyDown);
  document.addEventListener("copy", onCopyOrCut);
  document.addEventListener("cut", onCopyOrCut);
  document.addEventListener("paste", onPaste);
}
