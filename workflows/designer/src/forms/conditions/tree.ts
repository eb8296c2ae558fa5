/** Condition trees as workflows/definition/conditions.py reads them. */

import { asObject, asText, isObject, sameText, type Value } from "../../model/json";
import { joinPath, keyPart, NAME, PART } from "../../model/templates";
import type { JsonObject } from "../../types";

export const BINARY = {
  "==": "equals",
  is: "is exactly the text",
  "!=": "does not equal",
  "<": "is less than",
  "<=": "is at most",
  ">": "is greater than",
  ">=": "is at least",
  contains: "contains",
  startsWith: "starts with",
  endsWith: "ends with",
  matches: "matches the regex",
};
export const UNARY = {
  isEmpty: "is empty",
  isNotEmpty: "is not empty",
  isTrue: "is true",
  isFalse: "is false",
};

export function operatorOf(part: JsonObject): string | undefined {
  return Object.keys({ ...BINARY, ...UNARY }).find((operator) => sameText(operator, part.op));
}

function isOperand(operand: Value): boolean {
  if (!isObject(operand)) return operand === undefined;
  const isVariable = sameText(operand.kind, "variable");
  return isVariable || sameText(operand.kind, "literal") || (!operand.kind && "value" in operand);
}

export function isComparison(part: Value): part is JsonObject & { type: string } {
  if (!isObject(part) || !sameText(part.type, "comparison")) return false;
  return operatorOf(part) !== undefined && isOperand(part.left) && isOperand(part.right ?? undefined);
}

export function isGroup(part: Value): part is JsonObject & { type: string } {
  if (!isObject(part) || !sameText(part.type, "group")) return false;
  return Array.isArray(part.children) && (sameText(part.op, "AND") || sameText(part.op, "OR"));
}

export function isNegation(part: Value): part is JsonObject & { type: string } {
  return isObject(part) && sameText(part.type, "not") && isObject(part.child);
}

function headOf(operand: JsonObject): string {
  if (sameText(operand.source, "global")) return `globals${keyPart(asText(operand.name))}`;
  if (sameText(operand.source, "manual")) return `manual${keyPart(asText(operand.name))}`;
  const field = sameText(operand.field, "param")
    ? `param${keyPart(asText(operand.paramName))}`
    : operand.field;
  return `${asText(operand.stepId)}.${asText(field) || "output"}`;
}

/** A variable is shown as the template that reads the same value. */
export function operandText(value: Value): string {
  const operand = asObject(value);
  if (!sameText(operand.kind, "variable")) return asText(operand.value);
  return `{{${joinPath(headOf(operand), asText(operand.path))}}}`;
}

const whole = (head: string) => new RegExp(String.raw`^\{\{${head}(${PART}*)\}\}$`, "u");
const OF_RUN = whole(String.raw`(globals|manual)\.(${NAME})`);
const OF_STEP = whole(
  String.raw`(${NAME})\.(?:(json|items|(?:output|error|success)(?=\}))|param\.(${NAME}))`,
);

/** One whole template becomes a variable. Other text, also with `??`, is a literal whose templates are expanded. */
export function operandOf(text: string): JsonObject {
  const variable = (rest: string, keys: JsonObject) => ({
    kind: "variable",
    ...keys,
    ...(rest && { path: rest.replace(/^\./, "") }),
  });
  const [, source, name, below = ""] = OF_RUN.exec(text) ?? [];
  if (name) return variable(below, { source: source === "globals" ? "global" : "manual", name });
  const [, stepId, field, paramName, rest = ""] = OF_STEP.exec(text) ?? [];
  if (stepId && paramName) return variable(rest, { stepId, field: "param", paramName });
  if (stepId && field) return variable(rest, { stepId, field });
  return { kind: "literal", value: text };
}

export function comparison(left: JsonObject = operandOf(""), right = ""): JsonObject {
  return { type: "comparison", left, op: "==", right: operandOf(right) };
}

export function group(op: "AND" | "OR", children: JsonObject[]): JsonObject {
  return { type: "group", op, children };
}
