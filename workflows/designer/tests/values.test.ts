import { deepEqual, equal, match, ok } from "node:assert/strict";
import { test } from "node:test";
import { areEditable, contentTypeOf, withContentType } from "../src/forms/headers";
import { fits, shapeBeside, shapeOf } from "../src/forms/shape";
import { extract, insert } from "../src/model/copies";
import { entryOf, readEntry, withType } from "../src/model/entries";
import { positionOf } from "../src/model/graph";
import { asText, isObject, parseJson } from "../src/model/json";
import { readDefinition } from "../src/model/layout";
import { makeRoomAt } from "../src/model/nodes";
import { defaultText, readInputs, valuesOf } from "../src/running/values";

const NUMBERS = "[9223372036854775807,12345678901234567.89,1.50,1.0,-0,1E400,1e-7,0.1,7]";
const DEFINITION = `{"nodes":[{"id":"a","position":{"x":100.0,"y":20.50},"data":{"config":{"ü😀":${NUMBERS}}}}],"edges":[]}`;

test("a definition is written with the digits that it was read with", () => {
  equal(JSON.stringify(readDefinition(DEFINITION)), DEFINITION);
});

test("a pasted copy has every digit", () => {
  const definition = readDefinition(DEFINITION);
  const clipboard = JSON.stringify(extract(definition, new Set(["a"])), null, 2);

  const { graph: pasted } = insert(definition, definition, readDefinition(clipboard), { x: 0, y: 300 });

  equal(JSON.stringify(pasted.nodes[1].data), `{"config":{"ü😀":${NUMBERS}}}`);
});

test("a position that was written as a decimal is a plain number on the canvas", () => {
  deepEqual(positionOf(makeRoomAt(readDefinition(DEFINITION), "a").nodes[0]), { x: 420, y: 20.5 });
});

test("to a form, an exact number is a number and no object", () => {
  const id = parseJson("9223372036854775807");

  deepEqual([isObject(id), asText(id), entryOf(id).type], [false, "9223372036854775807", "number"]);
  deepEqual(
    ["integer", "object"].map((type) => fits(shapeOf({ type }), id)),
    [true, false],
  );
});

test("every value comes back from its entry", () => {
  for (const value of [
    ...parseJson(NUMBERS),
    "",
    "007",
    "true",
    '"x"',
    true,
    null,
    [],
    parseJson(`{"a":${NUMBERS}}`),
  ]) {
    equal(JSON.stringify(readEntry(entryOf(value)).value), JSON.stringify(value));
  }
});

test("a number is read as people write it, and other text is refused", () => {
  const read = (text) => JSON.stringify(readEntry({ type: "number", text }).value);

  deepEqual([" +5 ", "007", "-.50", "3.", "0", "00.0", "1e3"].map(read), [
    "5",
    "7",
    "-0.50",
    "3",
    "0",
    "0.0",
    "1e3",
  ]);
  for (const text of ["", ".", "-", "9,5", "1 000", "0x10", "1e", "NaN", "[1]"])
    equal(read(text), undefined, text);
});

test("changing the type keeps the text", () => {
  deepEqual(withType({ type: "text", text: "12 GB" }, "number"), { type: "number", text: "12 GB" });
  deepEqual(withType({ type: "text", text: "True" }, "boolean"), { type: "boolean", text: "true" });
  deepEqual(withType(entryOf(null), "json"), { type: "json", text: "{}" });
});

const input = (type, more = {}) => ({ name: type, type, default: null, options: [], ...more });
const INPUTS = [
  ..."string number boolean secret json".split(" ").map((type) => input(type)),
  input("select", { options: ["a", 2] }),
];

test("the run form gives each input its type", () => {
  const texts = {
    string: "007",
    number: "9223372036854775807",
    boolean: "false",
    secret: " ",
    json: "[1.50]",
    select: "2",
  };

  const { inputs, refusals } = readInputs(INPUTS, new Map(Object.entries(texts)));

  equal(
    JSON.stringify(inputs),
    '{"string":"007","number":9223372036854775807,"boolean":false,"secret":" ","json":[1.50],"select":2}',
  );
  equal(refusals.size, 0);
});

test("the run form leaves out blank fields other than text, and names what it cannot read", () => {
  const { inputs, refusals } = readInputs(INPUTS, new Map(Object.entries({ number: "9,5", json: "[1" })));

  deepEqual([inputs, [...refusals.keys()]], [{ string: "" }, ["number", "json"]]);
  match(refusals.get("json"), /not JSON/);
  equal(defaultText(input("json", { default: "text" })), '"text"');
});

test("an input's default is edited as its type", () => {
  const shape = (siblings) => shapeBeside(shapeOf({ "x-widget": "inputDefault" }), siblings);

  deepEqual(
    [{}, { type: "Number" }, { type: "json" }].map((each) => shape(each).kind),
    ["text", "number", "json"],
  );
  deepEqual(shape({ type: "boolean" }).choices, [true, false]);
  deepEqual(shape({ type: "select", options: ["eu", "", 2] }).choices, ["eu", 2]);
  equal(shape({ type: "secret" }).widget, "secret");
});

test("a request's body opens in the first form that can hold it", () => {
  const { variants } = shapeOf({ "x-code": "json", "x-widget": "body" });
  const formOf = (value) => variants.find((each) => fits(each, value)).kind;

  deepEqual([undefined, { a: 1 }, [1], parseJson("1.50"), '{"a": '].map(formOf), [
    "map",
    "map",
    "json",
    "json",
    "text",
  ]);
  ok(variants[0].item.takesTemplates);
});

test("sending a body as a form sets one header, in an object and in lines", () => {
  const form = "application/x-www-form-urlencoded";

  deepEqual(withContentType({ A: 1, "content-type": "text/xml" }, form), { A: 1, "Content-Type": form });
  equal(withContentType("CONTENT-TYPE : text/xml\r\nA: 1\r\n", form), `A: 1\nContent-Type: ${form}`);
  for (const headers of [undefined, "A: 1"]) {
    equal(contentTypeOf(withContentType(headers, form)), form);
    equal(withContentType(withContentType(headers, form), ""), headers);
  }
  equal(areEditable("{{a.json.headers}}"), false);
});

test("an override is typed, and cannot carry a mask or a cut into the run", () => {
  const shown = { user: { age: 1, password: "***" }, long: "ab…(cut for display; 20,000 characters in all)" };
  const override = (name, type, text) => valuesOf(new Map([[name, { type, text }]]), shown);

  equal(override("user", "json", '{"age": 2, "password": "***"}'), null);
  equal(override("long", "text", `x${shown.long}`), null);
  deepEqual(override("user", "json", '{"age": 2}'), { user: { age: 2 } });
  deepEqual(override("long", "text", "***"), { long: "***" });
});
