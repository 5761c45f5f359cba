// Builds wasi-server.c.
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const SOURCE = fileURLToPath(new URL("wasi-server.c", import.meta.url));

/**
 * @param {string} module where to put it
 * @param {...string} flags
 * @returns {string} `module`
 */
export function buildServer(module, ...flags) {
  execFileSync("clang", ["--target=wasm32-wasi", "-O2", "-s", ...flags, SOURCE, "-o", module]);
  return module;
}
