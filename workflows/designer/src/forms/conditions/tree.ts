/** Condition trees as workflows/definition/conditions.py reads them. */
import type { JsonObject } from "../../types";
import { asObject, asText, isObject, sameText, type Value } from "../json";

export const BINARY = {
  "==": "equals",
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

/** A variable is shown as the template that reads the same value. */
export function operandText(value: Value): string {
  const operand = asObject(value);
  if (!sameText(operand.kind, "variable")) return asText(operand.value);
  if (sameText(operand.source, "global")) return `{{globals.${asText(operand.name)}}}`;
  if (sameText(operand.source, "manual")) return `{{manual.${asText(operand.name)}}}`;
  const field = sameText(operand.field, "param") ? `param.${asText(operand.paramName)}` : operand.field;
  return `{{${asText(operand.stepId)}.${asText(field) || "output"}}}`;
}

/** One whole template becomes a variable, so that a missing value makes the comparison unknown. */
export function operandOf(text: string): JsonObject {
  const [, stepId, field, paramName] =
    /^\{\{([^{}.]+)\.(output|error|success|param\.([^{}.]+))\}\}$/.exec(text) ?? [];
  const [, source, name] = /^\{\{(globals|manual)\.([^{}.[]+)\}\}$/.exec(text) ?? [];
  if (name) return { kind: "variable", source: source === "globals" ? "global" : "manual", name };
  if (stepId && paramName) return { kind: "variable", stepId, field: "param", paramName };
  if (stepId && field) return { kind: "variable", stepId, field };
  return { kind: "literal", value: text };
}

export function comparison(left: JsonObject = operandOf(""), right = ""): JsonObject {
  return { type: "comparison", left, op: "==", right: operandOf(right) };
}

export function group(op: "AND" | "OR", children: JsonObject[]): JsonObject {
  return { type: "group", op, children };
}
