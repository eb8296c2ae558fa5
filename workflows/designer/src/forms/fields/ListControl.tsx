import { ArrowDown, ArrowUp, X } from "lucide-react";
import { useState } from "react";
import { asList, asObject, asText, isBlank, isObject, sameText } from "../../model/json";
import type { Json } from "../../types";
import { type ControlProps, useForm } from "../context";
import { Problems } from "../Problems";
import { AddButton, Fold, IconButton } from "../parts";
import { ANYTHING, capitalized, choiceLabel, fits, type Shape, singular } from "../shape";
import { Field } from "./Field";
import { ObjectControl } from "./ObjectControl";
import { useRowFocus, useRowKeys } from "./rows";

const MOST_CARDS_OPEN = 2;

function itemsOf({ shape, value }: ControlProps): Json[] {
  return asList(isBlank(value) ? shape.default : value);
}

/** An emptied list is left out, unless that would bring back a default. */
function store({ shape, required, onChange }: ControlProps, items: Json[], path: string) {
  onChange(items.length || required || asList(shape.default).length ? items : undefined, path);
}

/** The first text in a card, which is its name as a rule. */
function nameOf(item: Json, shape: Shape): string {
  const texts = shape.properties.filter((each) => each.shape.widget !== "secret" && !each.shape.pick);
  return asText(texts.map(({ key }) => asObject(item)[key]).find((each) => each && typeof each === "string"));
}

function Ticks(props: ControlProps & { choices: Json[] }) {
  const { readOnly } = useForm();
  const items = itemsOf(props);
  return (
    <>
      <div className="form-ticks">
        {props.choices.map((choice) => {
          const others = items.filter((item) => !sameText(item, choice));
          const isTicked = others.length < items.length;
          return (
            <label key={asText(choice)}>
              <input
                type="checkbox"
                checked={isTicked}
                disabled={readOnly}
                onChange={() => store(props, isTicked ? others : [...items, choice], props.path)}
              />
              {choiceLabel(props.shape.item ?? props.shape, choice)}
            </label>
          );
        })}
      </div>
      <Problems path={props.path} />
    </>
  );
}

export function ListControl(props: ControlProps) {
  const { shape, path, label } = props;
  const { readOnly } = useForm();
  const items = itemsOf(props);
  const keys = useRowKeys(items.length);
  const { list, after } = useRowFocus();
  const [firstNewKey] = useState(items.length > MOST_CARDS_OPEN ? items.length : 0);
  const itemShape = shape.item ?? ANYTHING;
  const noun = singular(label);
  const blank = itemShape.kind === "object" ? {} : "";
  if (itemShape.kind === "choice" && items.every((item) => !isBlank(item) && fits(itemShape, item))) {
    return <Ticks {...props} choices={itemShape.choices} />;
  }

  function move(index: number, to: number) {
    keys.splice(to, 0, ...keys.splice(index, 1));
    store(props, items.toSpliced(index, 1).toSpliced(to, 0, items[index] ?? null), path);
  }

  function remove(index: number) {
    keys.splice(index, 1);
    after("removed");
    store(props, items.toSpliced(index, 1), path);
  }

  function add() {
    after("added");
    store(props, [...items, blank], path);
  }

  function row(item: Json, index: number) {
    const key = keys[index] ?? index;
    const name = `${noun} ${index + 1}`;
    const field = {
      shape: itemShape,
      value: item,
      path: `${path}[${index}]`,
      label: capitalized(name),
      onChange: (value: Json | undefined, at: string) =>
        store(props, items.with(index, value === undefined ? blank : value), at),
    };
    const removal = !readOnly && (
      <IconButton icon={X} label={`Remove ${name}`} onClick={() => remove(index)} />
    );
    if (itemShape.kind !== "object" || !isObject(item)) {
      return (
        <div key={key} className="form-row">
          <Field {...field} bare />
          {removal}
        </div>
      );
    }
    const actions = !readOnly && (
      <>
        {index > 0 && (
          <IconButton icon={ArrowUp} label={`Move ${name} up`} onClick={() => move(index, index - 1)} />
        )}
        {index < items.length - 1 && (
          <IconButton icon={ArrowDown} label={`Move ${name} down`} onClick={() => move(index, index + 1)} />
        )}
        {removal}
      </>
    );
    return (
      <Fold
        key={key}
        className="form-card"
        title={field.label}
        summary={nameOf(item, itemShape)}
        paths={[field.path]}
        startsOpen={key >= firstNewKey}
        actions={actions}
      >
        <ObjectControl {...field} required />
      </Fold>
    );
  }

  return (
    <div ref={list} className="form-list">
      {items.map(row)}
      {readOnly && !items.length && <p className="form-help">None</p>}
      {items.length < shape.mostItems && <AddButton label={`Add ${noun}`} onClick={add} />}
      <Problems path={path} except={items.map((_, index) => `${path}[${index}]`)} />
    </div>
  );
}
