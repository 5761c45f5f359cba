// A home with a Python index, and what it has locked and installed.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";

import { Home, assertStatus, filesIn } from "./harness.mjs";
import { startIndex, wheel } from "./python-index.mjs";

export const tool = (version, options) =>
  wheel("tool", version, { scripts: { tool: "tool:main" }, files: { "tool.py": "" }, ...options });

export async function setUp(settings) {
  const index = await startIndex(settings);
  const home = new Home();
  const prepare = (flags = [], command = ["uvx", "tool"], env = index.env) =>
    home.fourwalls(["prepare", "--cold", ...flags, "--", ...command], { env });
  return { index, home, prepare };
}

export function assertSays(result, status, pattern) {
  assertStatus(result, status);
  assert.match(result.stderr, pattern);
}

export const lockFiles = (home) =>
  filesIn(path.join(home.state, "locks")).filter((f) => /json$/.test(f));
export const packageFiles = (home) => filesIn(path.join(home.cache, "packages"));

function locked(home) {
  const [file, ...others] = lockFiles(home);
  assert.deepEqual(others, []);
  return JSON.parse(fs.readFileSync(file, "utf8")).packages;
}

export const versions = (home) =>
  Object.entries(locked(home)).map(([key, { version }]) => `${key} ${version}`);

/** Each file of each tree, with its mode and a hash of its content. */
export function trees(home) {
  const describe = (file) => {
    const stat = fs.lstatSync(file);
    const content = stat.isFile() ? fs.readFileSync(file) : fs.readlinkSync(file);
    return `${file} ${stat.mode} ${createHash("sha256").update(content).digest("hex")}`;
  };
  return packageFiles(home)
    .filter((file) => file.includes("/tree/"))
    .map(describe);
}
