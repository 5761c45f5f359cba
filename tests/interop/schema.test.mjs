// The installed JSON Schema, under Ajv, against the program's own loader.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import Ajv from "ajv";

import { Home, ROOT } from "../e2e/harness.mjs";

const PREFIX = path.join(ROOT, "installed/opt/fourwalls");
const schema = JSON.parse(fs.readFileSync(path.join(PREFIX, "share/fourwalls/policy.schema.json")));
const ajv = new Ajv({ allowUnionTypes: true, keywords: ["allowComments", "allowTrailingCommas"] });
const validate = ajv.compile(schema);

const secret = (keys) => ({ secrets: { KEY: { hosts: ["api.example.com"], ...keys } } });
const tool = (keys) => ({ tools: { search: keys } });

const GOOD = [
  {},
  { $schema: "file:///nowhere.json", version: 1, command: ["true", ""], name: 7 },
  { read: ["file"], write: [], keep: ["/data"], cwd: "/data", "no-undo": true },
  { ignore_scripts: true, no_undo: false, "min_release-age": "7d", install_allow: ["a.example"] },
  { env: ["A=b"], resolve: { "db.example": "127.0.0.1" } },
  { env: { A: "b", B: 1, C: true } },
  { memory: "1.5G", cpus: 2, timeout: 30, "max-body": "none" },
  { cpus: "2", timeout: "none" },
  { permit: ["sampling", "vendor/method"] },
  ...["roots", "pin", "fresh"].flatMap((key) =>
    schema.properties[key].enum.map((value) => ({ [key]: value })),
  ),
  { isolation: "auto" },
  { secrets: ["KEY@api.example.com"] },
  ...[
    "env",
    "store",
    { env: "KEY" },
    { store: "KEY" },
    { file: "file" },
    { command: ["true"] },
  ].map((from) => secret({ from })),
  secret({ type: "token", in: ["header:X-Key"] }),
  secret({ hosts: [] }),
  { tools: {} },
  tool({ allow: ["GET https://a.example/{id}"], ask: true, max_requests: 2, secrets: [] }),
  tool({ arguments: { a: "x", b: [1, null, false, { pattern: "v.*" }], c: { pattern: "x" } } }),
];

const BAD = [
  [],
  { raed: [] },
  { policy: "other" },
  { secret: [] },
  { no_undo_: true },
  { $schema: 1 },
  ...[0, 2, "1", 1.5].map((version) => ({ version })),
  ...[[], "true", [1]].map((command) => ({ command })),
  { read: "file" },
  { read: [1] },
  { cold: "true" },
  { no_undo: 1 },
  { memory: ["1G"] },
  { env: { A: [] } },
  ...["roots", "pin", "fresh", "isolation"].map((key) => ({ [key]: "other" })),
  { permit: ["everything"] },
  { secrets: { KEY: "value" } },
  ...["file", "other", {}, { env: "A", store: "A" }, { url: "x" }, { command: "true" }].map(
    (from) => secret({ from }),
  ),
  secret({ host: [] }),
  secret({ type: "other" }),
  secret({ $schema: "x" }),
  { tools: ["search"] },
  tool(true),
  tool({ deny: [] }),
  tool({ ask: "yes" }),
  tool({ "max-requests": 1 }),
  ...[[], { a: [[1]] }, { a: {} }, { a: { pattern: 1 } }, { a: { pattern: "x", b: 1 } }].map(
    (values) => tool({ arguments: values }),
  ),
  ...Object.keys(schema.properties).map((key) => ({ [key]: null })),
];

function parseWithComments(text) {
  const without = (pattern, from) =>
    from.replace(new RegExp(`("(?:[^"\\\\]|\\\\.)*")|${pattern.source}`, "gs"), "$1");
  return JSON.parse(without(/,(?=\s*[\]}])/, without(/\/\/[^\n]*|\/\*.*?\*\//, text)));
}

test("the schema and the loader take and refuse the same policies", async () => {
  const home = new Home({ booted: false });
  home.write("file", "a dummy value", 0o600);
  const prepare = ["prepare", "--cold", "--policy", "./policy.json", "--", "true"];
  for (const policy of [...GOOD, ...BAD]) {
    const [text, good] = [JSON.stringify(policy), GOOD.includes(policy)];
    assert.equal(validate(policy), good, `${text}: ${ajv.errorsText(validate.errors)}`);
    home.write("policy.json", text);
    const { status, stderr } = await home.fourwalls(prepare, { env: { KEY: "a dummy value" } });
    assert.equal(status, good ? 0 : 2, `${text}: ${stderr}`);
  }
});

test("the schema takes every shipped policy, and every policy in the manual", () => {
  const texts = (folder, suffix) =>
    fs
      .readdirSync(folder)
      .filter((name) => name.endsWith(suffix))
      .map((name) => fs.readFileSync(path.join(folder, name), "utf8"));
  const shipped = texts(path.join(PREFIX, "libexec/fourwalls/policies"), ".json");
  // The manual's other JSON is client configs, settings and records.
  const isPolicy =
    /^\{\s*(\/\/.*\s*)*("version": 1,\s*)?"(\$schema|command|allow|read|write|stage|secrets|tools|env|bind|image)"/;
  const whole = (block) => {
    if (/^"[^"]+": \{\s*"(allow|arguments|ask)"/.test(block)) return `{"tools": {${block}}}`;
    return block.startsWith('"') ? `{${block}}` : block;
  };
  const documented = [...texts(path.join(ROOT, "docs"), ".md"), ...texts(ROOT, ".md")]
    .flatMap((page) => [...page.matchAll(/^```jsonc?\n(?:\/\/[^\n]*\n)*(.*?)^```/gms)])
    .map((block) => whole(block[1]))
    .filter((block) => isPolicy.test(block) && !/"(args|mcpServers)"/.test(block));
  assert.ok(shipped.length >= 2 && documented.length >= 5);
  for (const text of [...shipped, ...documented])
    assert.ok(validate(parseWithComments(text)), `${text}: ${ajv.errorsText(validate.errors)}`);
});

test("the schema describes every key, and lets VS Code take comments and trailing commas", () => {
  const described = [];
  JSON.stringify(schema, (key, value) => {
    if (key === "properties")
      for (const [name, { description }] of Object.entries(value)) {
        assert.match(description ?? "", /^[A-Z].+\.$/, name);
        described.push(name);
      }
    return value;
  });
  assert.ok(described.includes("hosts") && described.includes("max_requests"));
  assert.ok(schema.allowComments && schema.allowTrailingCommas);
});
