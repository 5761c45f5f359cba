// docs/servers.md holds no line that nothing runs.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { LINES, documented } from "./documented.mjs";
import { ROOT, SERVERS, filesIn } from "./harness.mjs";

test("each line on the page of servers is one that a test asks for", () => {
  const sources = ["e2e", "interop", "soak"]
    .flatMap((suite) => filesIn(path.join(ROOT, "tests", suite)))
    .filter((file) => file.endsWith(".test.mjs") && !file.includes("/node_modules/"))
    .map((file) => fs.readFileSync(file, "utf8"));
  const asked = sources.join("").matchAll(/\bdocumented\("([\w-]+)"/g);
  assert.deepEqual(new Set(Array.from(asked, ([, name]) => name)), new Set(LINES.keys()));
  const page = fs.readFileSync(path.join(ROOT, "docs/servers.md"), "utf8");
  assert.equal(page.match(/^fourwalls run /gm).length, LINES.size);
});

test("it has the versions that the tests also run bare", () => {
  const specs = Array.from(LINES.keys(), (name) => documented(name).command[2]);
  for (const [, , spec] of Object.values(SERVERS)) assert.ok(specs.includes(spec), spec);
});
