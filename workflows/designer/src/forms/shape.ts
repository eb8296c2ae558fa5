/** A JSON Schema, reduced to what decides how a value is edited. */

import { cached } from "../model/graph";
import {
  asBoolean,
  asList,
  asObject,
  asText,
  hasTemplate,
  isBlank,
  isListOrObject,
  isObject,
  sameText,
  type Value,
} from "../model/json";
import type { Json, JsonObject } from "../types";

export type Kind =
  "text" | "number" | "boolean" | "choice" | "list" | "map" | "object" | "union" | "json" | "any";

export interface Shape {
  kind: Kind;
  description: string;
  default: Value;
  nullable: boolean;
  takesTemplates: boolean;
  /** All that a choice allows, or what a text suggests. */
  choices: Json[];
  /** What people call its choices, and the kind that it picks. */
  labels: JsonObject;
  code: string;
  pick: string;
  widget: string;
  /** Of a list or a map. */
  item?: Shape;
  mostItems: number;
  properties: Property[];
  variants: Shape[];
}

export interface Property {
  key: string;
  label: string;
  shape: Shape;
  /** Sibling keys, each with the values for which this one is used. */
  when: JsonObject;
  /** It is required if one of these holds; an empty one always does. */
  requiredWhen: JsonObject[];
  /** Another name for a key, which is only shown where a file uses it. */
  isDeprecated: boolean;
}

/** The keys that every node type has. A node's form folds them away. */
export const SHARED_KEYS = ["timeoutSeconds", "retry", "onError", "once", "sensitive"];

const KINDS: Record<string, Kind> = {
  string: "text",
  integer: "number",
  number: "number",
  boolean: "boolean",
  array: "list",
  object: "map",
};
const WITHOUT_TEMPLATES = ["sql", "jsonata"];

export const shapeOf = cached((schema: JsonObject) => read(schema, asObject(schema.$defs), []));

export const ANYTHING = shapeOf({});

function read(schema: JsonObject, definitions: JsonObject, within: string[]): Shape {
  const { $ref, anyOf, oneOf, ...own } = schema;
  if (typeof $ref === "string") {
    // A model that contains itself is edited as JSON from its second level on.
    const target = within.includes($ref) ? {} : asObject(definitions[$ref.split("/").at(-1) ?? ""]);
    return read({ ...target, description: "", ...own }, definitions, [...within, $ref]);
  }
  const alternatives = asList(anyOf ?? oneOf).map(asObject);
  if (alternatives.length) {
    const given = alternatives.filter((each) => each.type !== "null");
    const variants = given.map((each) => read({ ...each, ...own }, definitions, within));
    const shape = unite(variants, read(own, definitions, within));
    const nullable = given.length < alternatives.length;
    // A switch has no position for "not set".
    const isTristate = nullable && shape.kind === "boolean";
    return { ...shape, nullable, ...(isTristate && { kind: "choice", choices: [true, false] }) };
  }

  const takesTemplates =
    schema["x-templates"] !== false && !WITHOUT_TEMPLATES.includes(asText(schema["x-code"]));
  const inner = (part: Value, inherited: JsonObject = {}) =>
    read({ "x-templates": takesTemplates, ...inherited, ...asObject(part) }, definitions, within);
  const choices = "const" in schema ? [schema.const ?? null] : asList(schema.enum);
  const kind = choices.length
    ? "choice"
    : schema.properties
      ? "object"
      : (KINDS[asText(schema.type)] ?? "any");
  const pick = asText(schema["x-pick"]);
  const widget = asText(schema["x-widget"]);
  const forItems = {
    "x-pick": pick,
    ...(pick && { "x-labels": schema["x-labels"] ?? {} }),
    "x-widget": widget === "secret" ? widget : "",
  };
  const isCollection = kind === "list" || kind === "map";
  const shape: Shape = {
    kind,
    description: asText(schema.description),
    default: schema.default,
    nullable: false,
    takesTemplates,
    choices: choices.length ? choices : asList(schema.examples),
    labels: asObject(schema["x-labels"]),
    code: asText(schema["x-code"]),
    pick,
    widget,
    item: isCollection ? inner(schema.items ?? schema.additionalProperties, forItems) : undefined,
    mostItems: Number(schema.maxItems ?? Infinity),
    properties: Object.entries(asObject(schema.properties)).map(([key, part]) =>
      property(key, asObject(part), inner(part), asList(schema.required).includes(key)),
    ),
    variants: [],
  };
  const isJsonOrText = kind === "any" && shape.code === "json";
  const variants: Shape[] = [
    { ...shape, kind: "json" },
    { ...shape, kind: "text" },
  ];
  if (widget === "body") variants.unshift({ ...shape, kind: "map", code: "", item: inner({}) });
  return isJsonOrText ? { ...shape, kind: "union", variants } : shape;
}

function unite(variants: Shape[], whole: Shape): Shape {
  const [first] = variants;
  if (first && variants.length === 1) return first;
  const kinds = variants.map((each) => each.kind);
  if (kinds.every((kind) => ["text", "number", "boolean", "choice"].includes(kind))) {
    return { ...whole, kind: "text", choices: variants.flatMap((each) => each.choices) };
  }
  const canBeToldApart = new Set(kinds).size === kinds.length && !kinds.includes("any");
  return canBeToldApart ? { ...whole, kind: "union", variants } : whole;
}

function property(key: string, schema: JsonObject, shape: Shape, isRequired: boolean): Property {
  return {
    key,
    label: asText(schema.title) || capitalized(key),
    shape,
    when: asObject(schema["x-when"]),
    isDeprecated: schema.deprecated === true,
    requiredWhen: isRequired ? [{}] : asList(schema["x-required-when"]).map(asObject),
  };
}

export function choiceLabel({ labels }: Shape, choice: Json): string {
  if (typeof choice === "boolean") return choice ? "True" : "False";
  return asText(Object.hasOwn(labels, asText(choice)) ? labels[asText(choice)] : choice);
}

/** Whether the shape's own control can show the value. */
export function fits(shape: Shape, value: Value): boolean {
  if (isBlank(value)) return true;
  switch (shape.kind) {
    case "boolean":
      return asBoolean(value) !== undefined;
    case "choice":
      return shape.choices.some((choice) => sameText(choice, value));
    case "list":
      return Array.isArray(value);
    case "map":
    case "object":
      return isObject(value);
    case "json":
      return typeof value !== "string";
    case "union":
      return shape.variants.some((variant) => fits(variant, value));
    default:
      return !isListOrObject(value);
  }
}

/** Undefined if a template leaves it open. */
function holds(condition: JsonObject, parent: Shape, values: JsonObject): boolean | undefined {
  const answers = Object.entries(condition).map(([key, wanted]) => {
    const fallback = parent.properties.find((each) => each.key === key)?.shape.default;
    const value = isBlank(values[key]) ? fallback : values[key];
    if (hasTemplate(value)) return undefined;
    return asList(wanted).some((one) =>
      typeof one === "boolean" ? one === asBoolean(value) : sameText(one, value),
    );
  });
  if (answers.includes(false)) return false;
  return answers.includes(undefined) ? undefined : true;
}

export function isUsed(property: Property, parent: Shape, values: JsonObject): boolean {
  const hasBody = parent.properties.some(
    (each) => each.shape.widget === "graph" && isObject(values[each.key]),
  );
  const isReplaced = property.isDeprecated || (hasBody && property.shape.pick === "workflow");
  if (isReplaced && isBlank(values[property.key])) return false;
  return holds(property.when, parent, values) !== false;
}

/** The server's texts name keys and choices as a file does. What they put in quotes is the user's own text. */
export function withLabels(text: string, { properties }: Shape): string {
  return text.replace(/\B'[^']*'|(?<=^| )(`?)([a-z]+[A-Z]\w*)\1(?=[,.:;]?(?: |$))/g, (written, _, name) => {
    const chooser = properties.find(({ shape }) => shape.kind === "choice" && shape.choices.includes(name));
    const label =
      properties.find(({ key }) => key === name)?.label ?? (chooser && choiceLabel(chooser.shape, name));
    return label ? `“${label}”` : written;
  });
}

/** What must be filled in comes right after the first field, which chooses the operation as a rule. */
export function inOrderOfNeed([first, ...rest]: Property[]): Property[] {
  const isNeeded = (each: Property) => each.requiredWhen.some((condition) => !Object.keys(condition).length);
  return first ? [first, ...rest.filter(isNeeded), ...rest.filter((each) => !isNeeded(each))] : [];
}

export function isRequired(property: Property, parent: Shape, values: JsonObject): boolean {
  return property.requiredWhen.some((condition) => holds(condition, parent, values));
}

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function singular(label: string): string {
  const noun = label.replace(/ies$/, "y").replace(/([^s])s$/, "$1");
  return /^.[A-Z]/.test(noun) ? noun : noun.charAt(0).toLowerCase() + noun.slice(1);
}

function ofInputType({ type, options }: JsonObject): Partial<Shape> {
  const choices = asList(options).filter((option) => !isBlank(option));
  switch (asText(type).toLowerCase()) {
    case "boolean":
      return { kind: "choice", choices: [true, false] };
    case "number":
      return { kind: "number" };
    case "select":
      return choices.length ? { kind: "choice", choices } : { kind: "text" };
    case "secret":
      return { kind: "text", widget: "secret" };
    case "json":
      return { kind: "json" };
    default:
      return { kind: "text" };
  }
}

/** For a field whose control follows from the values beside it. */
export function shapeBeside(shape: Shape, siblings: JsonObject): Shape {
  if (shape.widget === "inputDefault") return { ...shape, ...ofInputType(siblings) };
  if (shape.widget !== "dataKeys" || !shape.item) return shape;
  const choices = Object.keys(asObject(siblings.data));
  const kind = choices.length ? "choice" : "text";
  return { ...shape, takesTemplates: false, item: { ...shape.item, takesTemplates: false, kind, choices } };
}
