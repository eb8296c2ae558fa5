import { deepEqual, equal } from "node:assert/strict";
import { test } from "node:test";
import { operandOf, operandText } from "../src/forms/conditions/tree";
import { completion, preview } from "../src/forms/variables/completion";
import { templatePattern, variablesIn } from "../src/model/templates";

const VARIABLES = [
  { path: "a.output", group: "Ask", value: "yes" },
  { path: "a.json['@odata count']", group: "Ask", value: "3" },
  { path: "a.json.mail", group: "Ask", value: "", type: "null" },
];

/** The texts that the offers lead to. `^` stands for the caret. */
function completed(written) {
  const text = written.replace("^", "");
  const found = completion(text, written.indexOf("^"), VARIABLES);
  return found?.offers.map(({ template }) => text.slice(0, found.from) + template + text.slice(found.to));
}

test("every form of template is marked, and other braces are not", () => {
  const templates = [
    "{{a.output}}",
    "{{ größe.json[0].b }}",
    String.raw`{{a.json['x }} \' y']["z"]}}`,
    '{{a.json.mail ?? "no }} one" | raw}}',
    "{{a.items??[]}}",
    "{{a.json ?? {}}}",
    "{{manual.n ?? -1.5}}",
  ];
  const text = `{{0}} {{0.5}} {{.Name}} {{word}} {{a.b c}} {"a":${templates.join(",")}}`;

  deepEqual(text.match(templatePattern()), templates);
});

test("a path is completed, also inside a quoted key, and its options stay", () => {
  deepEqual(completed("x {{a.o^ y"), ["x {{a.output}} y"]);
  deepEqual(completed("{{a.json['@odata c^"), ["{{a.json['@odata count']}}"]);
  deepEqual(completed("{{a.json['@o^ther key']}}!"), ["{{a.json['@odata count']}}!"]);
  deepEqual(completed('{{a.o^ld ?? "x" | raw}}'), ['{{a.output ?? "x" | raw}}']);
  deepEqual(completed("'{{a.o^' + '{{b.output}}'"), ["'{{a.output}}' + '{{b.output}}'"]);
  equal(completed("{{ask^").length, 3);
  equal(completed("{{a.output}} ^"), undefined);
});

test("a default and `raw` are offered behind a path", () => {
  deepEqual(completed("{{a.output ^}}"), ['{{a.output ?? ""}}', "{{a.output | raw}}"]);
  deepEqual(completed("{{a.output|r^"), ["{{a.output | raw}}"]);
  deepEqual(completed("{{a.output ?^}}"), ['{{a.output ?? ""}}']);
  equal(completed("{{a.output ^?? 5}}"), undefined);
  equal(completed("{{a.output ??^ 5}}"), undefined);
});

test("the preview fills in known values and defaults for null", () => {
  const text = `{{ a.output | raw }} {{a.json['@odata count'] ?? 0}} {{a.json.mail ?? "none"}} {{b.output}}`;

  equal(preview(text, VARIABLES), "yes 3 none {{b.output}}");
  equal(preview("{{b.output}}", VARIABLES), null);
});

test("a step test asks once for each value that its templates start from", () => {
  const config = {
    "{{manual.key}}": ['{{a.json.x ?? "y"}} {{a.json.z}}', { b: "{{ a.items[0] }}" }],
    c: "{{a.param['x y'].z}} {{run.id}}",
  };

  deepEqual(variablesIn(config), ["manual.key", "a.json", "a.items", "a.param['x y']"]);
});

test("an operand that is one template is a variable with a path, and shows as it was typed", () => {
  const operands = {
    "{{a.output}}": { stepId: "a", field: "output" },
    "{{a.json}}": { stepId: "a", field: "json" },
    "{{a.json.b[0]['x y']}}": { stepId: "a", field: "json", path: "b[0]['x y']" },
    "{{a.items[0].b}}": { stepId: "a", field: "items", path: "[0].b" },
    "{{a.param.p.q}}": { stepId: "a", field: "param", paramName: "p", path: "q" },
    "{{manual.item.size}}": { source: "manual", name: "item", path: "size" },
    "{{globals.limit}}": { source: "global", name: "limit" },
  };
  for (const [text, keys] of Object.entries(operands)) {
    deepEqual(operandOf(text), { kind: "variable", ...keys });
    equal(operandText(operandOf(text)), text);
  }
  for (const value of [
    "10",
    "{{a.json.b ?? 0}}",
    "{{a.output.b}}",
    "{{a.json.}}",
    "{{run.id}}",
    "{{a.output}}!",
  ]) {
    deepEqual(operandOf(value), { kind: "literal", value });
  }
});
