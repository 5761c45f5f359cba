// Virtual environments whose base is not the system's Python.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { Home, assertStatus } from "../e2e/harness.mjs";
import { wheel } from "../e2e/python-index.mjs";

const CONDA = process.env.FOURWALLS_TEST_CONDA ?? assert.fail("run this with scripts/interop");
const MAIN = "import sys, zlib\ndef main(): print(sys.prefix, sys.base_prefix, sep='\\n')";

test("environments of uv and of copies bring their conda base", async () => {
  const home = new Home();
  const [uv, python] = [`${CONDA}/bin/uv`, `${CONDA}/bin/python`];
  const { file, bytes } = wheel("where", "1", {
    files: { "where.py": MAIN },
    scripts: { where: "where:main" },
  });
  home.write(file, bytes);
  // With a space in its path, a script starts Python through /bin/sh.
  const makers = {
    "my app/.venv": [uv, "venv", "--offline", "--python", python],
    copies: [python, "-m", "venv", "--copies", "--without-pip"],
  };
  for (const [folder, make] of Object.entries(makers)) {
    assertStatus(await home.run([...make, folder]), 0);
    assertStatus(await home.run([uv, "pip", "install", "--offline", "--python", folder, file]), 0);
    const result = await home.fourwalls(["exec", "--", home.at(folder, "bin/where")]);
    assertStatus(result, 0);
    assert.equal(result.stdout, `${home.at(folder)}\n${fs.realpathSync(CONDA)}\n`);
  }
});
