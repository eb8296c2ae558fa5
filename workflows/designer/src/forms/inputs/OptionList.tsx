import { Fragment, useEffect, useRef } from "react";

export interface Option {
  value: string;
  name: string;
  detail?: string;
  group?: string;
}

interface Props {
  id: string;
  options: Option[];
  active: number;
  /** Said when there are no options. */
  whenEmpty: string;
  onChoose: (option: Option) => void;
}

/** The list below a text input. The focus and the keys stay with the input. */
export function OptionList({ id, options, active, whenEmpty, onChoose }: Props) {
  const list = useRef<HTMLDivElement>(null);
  useEffect(() => {
    list.current?.scrollIntoView({ block: "nearest" });
  }, []);
  useEffect(() => {
    document.getElementById(`${id}-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [id, active]);
  return (
    <div
      ref={list}
      id={id}
      className="form-options"
      role="listbox"
      aria-label="Suggestions"
      tabIndex={-1}
      onMouseDown={(event) => event.preventDefault()}
    >
      {options.map((option, index) => (
        <Fragment key={option.value}>
          {option.group !== options[index - 1]?.group && <div className="form-group">{option.group}</div>}
          {/* biome-ignore lint/a11y/useKeyWithClickEvents: the input handles the keys */}
          <div
            id={`${id}-${index}`}
            role="option"
            tabIndex={-1}
            aria-selected={index === active}
            onClick={() => onChoose(option)}
          >
            <span>{option.name}</span> <small>{option.detail}</small>
          </div>
        </Fragment>
      ))}
      {!options.length && <p className="form-help">{whenEmpty}</p>}
    </div>
  );
}
