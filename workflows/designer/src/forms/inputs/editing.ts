/** CodeMirror's set-up: languages, look and the completion of `{{`. */
import {
  acceptCompletion,
  autocompletion,
  type CompletionContext,
  type CompletionResult,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { json } from "@codemirror/lang-json";
import { sql } from "@codemirror/lang-sql";
import {
  bracketMatching,
  HighlightStyle,
  indentOnInput,
  StreamLanguage,
  syntaxHighlighting,
} from "@codemirror/language";
import { powerShell } from "@codemirror/legacy-modes/mode/powershell";
import { xml } from "@codemirror/legacy-modes/mode/xml";
import { type Extension, Prec } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers, MatchDecorator, ViewPlugin } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { cspNonce } from "../../api";
import { templatePattern } from "../../model/templates";
import { completion, detailOf } from "../variables/completion";
import type { Variable } from "../variables/visible";

const LANGUAGES: Record<string, () => Extension> = {
  powershell: () => StreamLanguage.define(powerShell),
  xml: () => StreamLanguage.define(xml),
  sql,
  json,
};

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.tagName, tags.typeName], class: "code-keyword" },
  { tag: tags.string, class: "code-string" },
  { tag: [tags.number, tags.bool, tags.null, tags.atom], class: "code-number" },
  { tag: tags.comment, class: "code-comment" },
  { tag: [tags.special(tags.variableName), tags.variableName, tags.propertyName], class: "code-name" },
  { tag: tags.standard(tags.variableName), class: "code-builtin" },
]);

const templates = new MatchDecorator({
  regexp: templatePattern(),
  decoration: Decoration.mark({ class: "code-template" }),
});
const markedTemplates = ViewPlugin.define(
  (view) => ({
    marks: templates.createDeco(view),
    update(update) {
      this.marks = templates.updateDeco(update, this.marks);
    },
  }),
  { decorations: (plugin) => plugin.marks },
);

/** Left to itself, Chromium carries the colour of replaced text over in an inline style, which the CSP refuses. */
const typingOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { state } = view;
    if (inputType !== "insertText" || !data || state.readOnly || state.selection.main.empty) return false;
    view.dispatch(state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    return true;
  },
});

export function basics(language: string): Extension {
  return [
    EditorView.cspNonce.of(cspNonce),
    EditorView.lineWrapping,
    language === "text" ? [] : [lineNumbers(), bracketMatching(), indentOnInput()],
    LANGUAGES[language]?.() ?? [],
    syntaxHighlighting(colours),
    history(),
    typingOverSelection,
    // Tab is left alone, so that the keyboard can leave the editor.
    keymap.of([...defaultKeymap, ...historyKeymap]),
  ];
}

export function templateSupport(variables: () => Variable[]): Extension {
  function offer({ state, pos }: CompletionContext): CompletionResult | null {
    const line = state.doc.lineAt(pos);
    const template = completion(line.text, pos - line.from, variables());
    if (!template) return null;
    const found = template.offers;
    const groups = [...new Set(found.map((variable) => variable.group))];
    const options = found.map((variable) => ({
      label: variable.path,
      detail: detailOf(variable),
      apply: variable.template,
      section: { name: variable.group, rank: groups.indexOf(variable.group) },
    }));
    return {
      from: line.from + template.from,
      to: line.from + template.to,
      options,
      filter: false,
      // Otherwise the list is disabled for 100 ms after each key, and a quick Tab leaves the editor.
      update: (_result, _from, _to, context) => offer(context),
    };
  }
  return [
    Prec.highest(markedTemplates),
    autocompletion({ override: [offer], icons: false, interactionDelay: 0 }),
    keymap.of([{ key: "Tab", run: acceptCompletion }]),
  ];
}
