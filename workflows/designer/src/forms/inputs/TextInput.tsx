import { ChevronDown } from "lucide-react";
import { type ChangeEvent, type KeyboardEvent, useId, useLayoutEffect, useRef, useState } from "react";
import { type Labelling, useForm } from "../context";
import { completion, detailOf, MOST_OFFERED, preview } from "../variables/completion";
import type { Variable } from "../variables/visible";
import { type Option, OptionList } from "./OptionList";

type Box = HTMLInputElement & HTMLTextAreaElement;

export interface TextInputProps {
  labelling: Labelling;
  text: string;
  onText: (text: string) => void;
  takesTemplates: boolean;
  placeholder?: string;
  /** Makes it a combobox, which still takes any text. */
  options?: Option[];
  whenNoOptions?: string;
  onChoose?: (option: Option) => void;
  /** Given for a secret, which is one line. */
  isHidden?: boolean;
  onFocus?: () => void;
  onBlur?: () => void;
}

export function optionOf(variable: Variable & { template?: string }): Option {
  return {
    value: variable.template ?? `{{${variable.path}}}`,
    name: variable.path,
    detail: detailOf(variable),
    group: variable.group,
  };
}

function narrowed(options: Option[], typed: string): Option[] {
  const wanted = typed.trim().toLowerCase();
  const found = options.filter((each) => `${each.name} ${each.detail ?? ""}`.toLowerCase().includes(wanted));
  return typed ? found.slice(0, MOST_OFFERED) : found;
}

/** Text that grows with its content, and offers the variables after `{{`. */
export function TextInput(props: TextInputProps) {
  const { labelling, text, onText, takesTemplates, options, isHidden } = props;
  const { readOnly, variables } = useForm();
  const box = useRef<Box>(null);
  const listId = useId();
  // `caret` is null when the list was opened without typing, and so shows everything.
  const [opened, setOpened] = useState<{ caret: number | null; active?: number } | null>(null);
  const [hasFocus, setHasFocus] = useState(false);
  const nextCaret = useRef<number | null>(null);
  useLayoutEffect(() => {
    if (nextCaret.current !== null) box.current?.setSelectionRange(nextCaret.current, nextCaret.current);
    nextCaret.current = null;
  });

  const template = takesTemplates && opened?.caret ? completion(text, opened.caret, variables) : null;
  const found = options && opened?.caret ? narrowed(options, text) : (options ?? []);
  const offered = template ? template.offers.map(optionOf) : found;
  // Free text that matches no option is no mistake, so then the list keeps out of the way.
  const hasList = template !== null || (opened?.caret ? found.length > 0 : options !== undefined);
  const showsList = opened !== null && hasList && !readOnly;
  const current = offered.findIndex((option) => option.name === text || option.value === text);
  const active = opened?.active ?? (template || opened?.caret ? 0 : current);

  function choose(option: Option) {
    setOpened(null);
    if (template) {
      nextCaret.current = template.from + option.value.length;
      onText(text.slice(0, template.from) + option.value + text.slice(template.to));
    } else if (props.onChoose) props.onChoose(option);
    else onText(option.value);
  }

  function onKeyDown(event: KeyboardEvent<Box>) {
    if (event.nativeEvent.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const chosen = showsList ? offered[active] : undefined;
    if (step && showsList && offered.length) {
      const next = (Math.max(active, step > 0 ? -1 : 0) + step + offered.length) % offered.length;
      setOpened({ caret: opened?.caret ?? null, active: next });
    } else if (step && options) setOpened({ caret: null });
    else if (event.key === " " && event.ctrlKey) setOpened({ caret: event.currentTarget.selectionStart });
    else if (chosen && (event.key === "Enter" || (event.key === "Tab" && template))) choose(chosen);
    else if (event.key === "Escape" && showsList) setOpened(null);
    else {
      if (event.key === "Enter" && !event.shiftKey && !text.includes("\n")) event.preventDefault();
      if (["ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) setOpened(null);
      return;
    }
    event.preventDefault();
  }

  const shared = {
    ...labelling,
    ref: box,
    value: text,
    placeholder: props.placeholder,
    readOnly,
    spellCheck: false,
    autoComplete: isHidden ? "new-password" : "off",
    "aria-controls": showsList ? listId : undefined,
    "aria-activedescendant": showsList && offered[active] ? `${listId}-${active}` : undefined,
    onKeyDown,
    onChange(event: ChangeEvent<Box>) {
      setOpened({ caret: event.target.selectionStart });
      onText(event.target.value);
    },
    onClick() {
      setOpened(options && !showsList ? { caret: null } : null);
      if (options?.some(({ name, value }) => name === text || value === text)) box.current?.select();
    },
    onFocus() {
      setHasFocus(true);
      props.onFocus?.();
    },
    onBlur() {
      setHasFocus(false);
      setOpened(null);
      props.onBlur?.();
    },
  };
  const isOneLine = options !== undefined || isHidden !== undefined;
  const filled = hasFocus && takesTemplates && !isHidden && !showsList ? preview(text, variables) : null;
  return (
    <div className="form-text" data-template={takesTemplates && !isHidden && text.includes("{{")}>
      {options && (
        <>
          <input {...shared} role="combobox" aria-expanded={showsList} aria-autocomplete="list" />
          <ChevronDown size={15} />
        </>
      )}
      {!options && isOneLine && <input {...shared} type={isHidden ? "password" : "text"} />}
      {!isOneLine && (
        <div className="form-growing" data-text={text}>
          <textarea {...shared} rows={1} aria-autocomplete={takesTemplates ? "list" : undefined} />
        </div>
      )}
      {showsList && (
        <OptionList
          id={listId}
          options={offered}
          active={active}
          whenEmpty={template ? "No variable of that name is known here." : (props.whenNoOptions ?? "")}
          onChoose={choose}
        />
      )}
      {filled !== null && (
        <p className="form-preview">
          <small>With the last values</small> {filled}
        </p>
      )}
    </div>
  );
}
