import { completionStatus, startCompletion } from "@codemirror/autocomplete";
import { Annotation, Compartment, EditorState, Transaction } from "@codemirror/state";
import { EditorView, placeholder } from "@codemirror/view";
import { Maximize2 } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { Button } from "../../parts/buttons";
import { useForm } from "../context";
import { IconButton } from "../parts";
import { basics, templateSupport } from "./editing";
import type { TextInputProps } from "./TextInput";

interface Props
  extends Pick<TextInputProps, "labelling" | "text" | "onText" | "takesTemplates" | "placeholder"> {
  language: string;
  label: string;
  /** Shown below the editor, in the dialog too. */
  children?: ReactNode;
}

const fromOutside = Annotation.define<boolean>();
const settings = new Compartment();

function Editor(props: Props & { takesFocus?: boolean }) {
  const { text, language, takesTemplates, label, takesFocus, labelling } = props;
  const { readOnly, variables } = useForm();
  const host = useRef<HTMLDivElement>(null);
  const [view, setView] = useState<EditorView>();
  const latest = useRef({ ...props, variables });
  latest.current = { ...props, variables };

  useEffect(() => {
    const report = EditorView.updateListener.of(({ docChanged, transactions, state }) => {
      if (!docChanged || transactions.some((each) => each.annotation(fromOutside))) return;
      const lineBreak = latest.current.text.includes("\r\n") ? "\r\n" : "\n";
      latest.current.onText(state.doc.sliceString(0, undefined, lineBreak));
    });
    const completion = takesTemplates ? templateSupport(() => latest.current.variables) : [];
    const made = new EditorView({
      parent: host.current ?? undefined,
      doc: latest.current.text,
      extensions: [completion, basics(language), settings.of([]), report],
    });
    setView(made);
    return () => made.destroy();
  }, [language, takesTemplates]);

  useEffect(() => {
    if (takesFocus) view?.focus();
  }, [view, takesFocus]);

  useEffect(() => {
    if (!view || view.state.doc.eq(view.state.toText(text))) return;
    view.dispatch({
      changes: { from: 0, to: view.state.doc.length, insert: text },
      annotations: [fromOutside.of(true), Transaction.addToHistory.of(false)],
    });
  }, [view, text]);

  // The values of the last run may arrive after the list has opened.
  const valuesKnown = variables.filter((variable) => variable.value !== undefined).length;
  useEffect(() => {
    if (view && valuesKnown && completionStatus(view.state)) startCompletion(view);
  }, [view, valuesKnown]);

  const { "aria-describedby": describedBy = "", "aria-invalid": isInvalid = false } = labelling;
  useEffect(() => {
    const attributes = {
      "aria-label": label,
      "aria-describedby": describedBy,
      "aria-invalid": `${isInvalid}`,
    };
    const extensions = [
      EditorState.readOnly.of(readOnly),
      EditorView.contentAttributes.of(attributes),
      props.placeholder ? placeholder(props.placeholder) : [],
    ];
    view?.dispatch({ effects: settings.reconfigure(extensions) });
  }, [view, readOnly, label, describedBy, isInvalid, props.placeholder]);

  return <div ref={host} className="form-editor" data-language={language} />;
}

/** An editor in the panel, which can be opened in a large dialog. */
export function CodeEditor(props: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [isLarge, setLarge] = useState(false);
  function enlarge() {
    dialog.current?.showModal();
    setLarge(true);
  }
  return (
    <div className="form-code">
      <Editor {...props} />
      <IconButton icon={Maximize2} label="Open in a large editor" onClick={enlarge} />
      {props.children}
      <dialog
        ref={dialog}
        className="form-dialog"
        aria-label={isLarge ? props.label : undefined}
        onClose={() => setLarge(false)}
      >
        {isLarge && (
          <>
            <header>
              <h2>{props.label}</h2>
              {props.takesTemplates && <span className="form-help">Type {"{{"} for variables.</span>}
              <Button tone="primary" onClick={() => dialog.current?.close()}>
                Done
              </Button>
            </header>
            <Editor {...props} takesFocus />
            {props.children}
          </>
        )}
      </dialog>
    </div>
  );
}
