/** A list to pick from by typing. */
import { type ReactNode, useId, useState } from "react";
import { closeDialog, Modal } from "./Modal";

export interface Choice {
  key: string;
  icon: ReactNode;
  title: string;
  detail: string;
  tag?: string;
  choose: () => void;
}

const MOST_SHOWN = 100;

/** Those that hold every word, and first those whose title does. */
export function matching<T extends { title: string }>(
  items: T[],
  typed: string,
  more: (item: T) => string,
): T[] {
  const words = typed.toLowerCase().split(/\s+/);
  const holdsAll = (text: string) => words.every((word) => text.toLowerCase().includes(word));
  const rank = ({ title }: T) =>
    title.toLowerCase().startsWith(typed.toLowerCase()) ? 0 : holdsAll(title) ? 1 : 2;
  return items.filter((item) => holdsAll(`${item.title} ${more(item)}`)).sort((a, b) => rank(a) - rank(b));
}

export function Chooser({ title, choices }: { title: string; choices: Choice[] }) {
  const id = useId();
  const [typed, setTyped] = useState("");
  const [active, setActive] = useState(0);
  const shown = matching(choices, typed, ({ key, detail }) => `${key} ${detail}`).slice(0, MOST_SHOWN);
  const pick = (choice?: Choice) => {
    if (!choice) return;
    closeDialog();
    choice.choose();
  };
  const move = (by: number) => {
    const next = (active + by + shown.length) % shown.length || 0;
    setActive(next);
    document.getElementById(`${id}-${next}`)?.scrollIntoView({ block: "nearest" });
  };
  return (
    <Modal title={title}>
      <input
        className="np-chooser-search"
        role="combobox"
        aria-label="Search"
        aria-expanded
        aria-controls={id}
        aria-activedescendant={`${id}-${active}`}
        placeholder="Type to search"
        value={typed}
        onChange={(event) => {
          setTyped(event.target.value);
          setActive(0);
        }}
        onKeyDown={(event) => {
          if (event.key === "Enter") pick(shown[active]);
          else if (event.key === "ArrowDown") move(1);
          else if (event.key === "ArrowUp") move(-1);
          else return;
          event.preventDefault();
        }}
      />
      <div className="np-choices" id={id} role="listbox" aria-label={title}>
        {shown.map((choice, index) => (
          <button
            type="button"
            key={choice.key}
            id={`${id}-${index}`}
            role="option"
            tabIndex={-1}
            aria-selected={index === active}
            onPointerMove={() => setActive(index)}
            onClick={() => pick(choice)}
          >
            {choice.icon}
            <span className="np-two-lines">
              <strong>{choice.title}</strong>
              <span>{choice.detail}</span>
            </span>
            {choice.tag && <span className="np-tag">{choice.tag}</span>}
          </button>
        ))}
        {!shown.length && <p className="np-nothing">Nothing matches.</p>}
      </div>
    </Modal>
  );
}
