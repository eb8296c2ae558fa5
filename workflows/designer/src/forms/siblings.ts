/** Fields whose control follows from the values beside them. */

import { asList, asObject, asText, isBlank } from "../model/json";
import type { JsonObject } from "../types";
import type { Shape } from "./shape";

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

export function shapeBeside(shape: Shape, siblings: JsonObject): Shape {
  if (shape.widget === "inputDefault") return { ...shape, ...ofInputType(siblings) };
  if (shape.widget !== "dataKeys" || !shape.item) return shape;
  const choices = Object.keys(asObject(siblings.data));
  const kind = choices.length ? "choice" : "text";
  return { ...shape, takesTemplates: false, item: { ...shape.item, takesTemplates: false, kind, choices } };
}
