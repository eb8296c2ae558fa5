/** The visual builder: comparisons, in groups of all or any, each of which can be negated. */
import { X } from "lucide-react";
import type { ReactNode } from "react";
import { asList, asObject, isBlank, sameText, type Value, withKey } from "../../model/json";
import { Select } from "../../parts/inputs";
import type { Json, JsonObject } from "../../types";
import { type Change, type ControlProps, useForm } from "../context";
import { useRowFocus, useRowKeys } from "../fields/rows";
import { JsonControl } from "../fields/typed";
import { optionOf, TextInput } from "../inputs/TextInput";
import { Problems } from "../Problems";
import { AddButton, IconButton } from "../parts";
import { ANYTHING } from "../shape";
import * as tree from "./tree";

interface PartProps<T = Value> {
  part: T;
  path: string;
  onChange: Change;
}

type Drawn = PartProps<JsonObject> & { actions: ReactNode };

function Comparison({ part, path, onChange, actions }: Drawn) {
  const { readOnly, variables } = useForm();
  const operator = tree.operatorOf(part) ?? "==";

  const side = (key: string, label: string) => ({
    labelling: { "aria-label": label },
    text: tree.operandText(part[key]),
    takesTemplates: true,
    onText: (text: string) => onChange({ ...part, [key]: tree.operandOf(text) }, `${path}.${key}`),
  });

  function setOperator(op: string) {
    const right = op in tree.UNARY ? undefined : (part.right ?? tree.operandOf(""));
    onChange(withKey({ ...part, op }, "right", right), `${path}.op`);
  }

  return (
    <>
      <div className="form-row">
        <TextInput
          {...side("left", "Value")}
          placeholder="Choose a variable"
          options={variables.map(optionOf)}
        />
        {actions}
      </div>
      <div className="form-row">
        <Select
          aria-label="Operator"
          value={operator}
          disabled={readOnly}
          options={Object.entries({ ...tree.BINARY, ...tree.UNARY })}
          onChoose={setOperator}
        />
        {operator in tree.BINARY && (
          <TextInput {...side("right", "Compared with")} placeholder="Text or {{…}}" />
        )}
      </div>
      <Problems path={path} />
    </>
  );
}

function Group({ part, path, onChange, actions }: Drawn) {
  const { readOnly } = useForm();
  const children = asList(part.children);
  const keys = useRowKeys(children.length);
  const { list, after } = useRowFocus();
  const isAny = sameText(part.op, "OR");

  function change(index: number, child: Value, at: string) {
    if (child !== undefined) return onChange({ ...part, children: children.with(index, child) }, at);
    keys.splice(index, 1);
    after("removed");
    // An empty group would quietly be true or false, so it goes with its last part.
    onChange(children.length > 1 ? { ...part, children: children.toSpliced(index, 1) } : undefined, path);
  }

  function add(child: Json) {
    after("added");
    onChange({ ...part, children: [...children, child] }, path);
  }

  return (
    <div ref={list} className="form-list">
      <div className="form-head">
        <select
          aria-label="Combination"
          value={isAny ? "OR" : "AND"}
          disabled={readOnly}
          onChange={({ target }) => onChange({ ...part, op: target.value }, `${path}.op`)}
        >
          <option value="AND">All of these hold</option>
          <option value="OR">Any of these holds</option>
        </select>
        {actions}
      </div>
      {children.map((child, index) => (
        <Part
          key={keys[index]}
          part={child}
          path={`${path}.children[${index}]`}
          onChange={(changed, at) => change(index, changed, at)}
        />
      ))}
      <div className="buttons">
        <AddButton label="Add condition" onClick={() => add(tree.comparison())} />
        <AddButton
          label="Add group"
          onClick={() => add(tree.group(isAny ? "AND" : "OR", [tree.comparison()]))}
        />
      </div>
      <Problems path={path} except={children.map((_, index) => `${path}.children[${index}]`)} />
    </div>
  );
}

/** A negation is drawn as a ticked "Negate" on what it negates. What cannot be drawn is edited as JSON. */
function Part({ part, path, onChange }: PartProps) {
  const { readOnly } = useForm();
  const isNegated = tree.isNegation(part);
  const inner = isNegated ? part.child : part;
  const props = {
    part: asObject(inner),
    path: isNegated ? `${path}.child` : path,
    onChange: (changed: Value, at: string) =>
      onChange(isNegated && changed !== undefined ? { ...part, child: changed } : changed, at),
  };
  const actions = (
    <>
      {(isNegated || !readOnly) && (
        <label className="form-negate" title="Hold when this does not">
          <input
            type="checkbox"
            checked={isNegated}
            disabled={readOnly}
            onChange={() => onChange(isNegated ? inner : { type: "not", child: part ?? null }, path)}
          />
          Negate
        </label>
      )}
      {!readOnly && (
        <IconButton icon={X} label="Remove condition" onClick={() => onChange(undefined, path)} />
      )}
    </>
  );
  const Drawing = tree.isComparison(inner) ? Comparison : tree.isGroup(inner) ? Group : null;
  return (
    <div className="form-clause" data-group={Drawing === Group} data-negated={isNegated}>
      {Drawing ? (
        <Drawing {...props} actions={actions} />
      ) : (
        <>
          <JsonControl
            shape={ANYTHING}
            value={part}
            path={path}
            label="Condition"
            labelling={{}}
            onChange={onChange}
          />
          <Problems path={path} />
        </>
      )}
    </div>
  );
}

export function ConditionControl({ value, path, onChange }: ControlProps) {
  const { list, after } = useRowFocus();
  const isEmpty = isBlank(value);

  function add() {
    after("added");
    onChange(isEmpty ? tree.comparison() : tree.group("AND", [asObject(value), tree.comparison()]), path);
  }

  return (
    <div ref={list} className="form-list">
      {isEmpty ? <Problems path={path} /> : <Part part={value} path={path} onChange={onChange} />}
      {!tree.isGroup(value) && <AddButton label="Add condition" onClick={add} />}
    </div>
  );
}
