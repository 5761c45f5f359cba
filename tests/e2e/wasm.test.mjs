// What is refused before any WebAssembly runtime starts. For the rest, see interop/wasm.test.mjs.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";

import { Home, assertStatus } from "./harness.mjs";

const EMPTY_MODULE = Buffer.from("0061736d01000000", "hex");

const inJail = (home, options, ...command) =>
  home.fourwalls(["tools", "--isolation", "wasm", ...options, "--", ...command]);

test("--isolation wasm refuses each grant by name, and any command but a module", async () => {
  const home = new Home({ booted: false });
  const folder = home.folder("project");
  const GRANTS = {
    "--read": folder,
    "--write": folder,
    "--stage": folder,
    "--keep": "/data",
    "--roots": "read",
    "--env": "A=b",
    "--allow": "example.com",
    "--deny": "example.com",
    "--install-allow": "example.com",
    "--resolve": "example.com=127.0.0.1",
    "--secret": "TOKEN@example.com",
    "--kernel": home.write("vmlinux", ""),
  };
  const policy = home.write("p.json", '{"tools": {"get": {"allow": ["example.com"]}}}');
  const cases = Object.entries(GRANTS).map((words) => [words, "a.wasm", `honour ${words[0]}.`]);
  cases.push([["--policy", policy], "a.wasm", "the grant of the tool get"]);
  cases.push([[], "node", "node is none"]);
  for (const [options, command, cause] of cases) {
    const result = await inJail(home, options, command);
    assertStatus(result, 2);
    assert.ok(result.stderr.includes(cause), result.stderr);
  }
  assert.match((await inJail(home, [], "a.wasm")).stderr, /cannot find the module/);
  assert.deepEqual(home.records(), []);
});

test("only a file in WebAssembly's binary format reaches a runtime", async () => {
  const home = new Home({ booted: false });
  home.write(".wasmtime/bin/wasmtime", "", 0o755);
  home.write("text.wasm", "(module)");
  home.write("short.wasm", EMPTY_MODULE.subarray(0, 7));
  home.write("package.wasm", "\0webc003");
  fs.copyFileSync("/bin/true", home.at("native.wasm"));
  fs.truncateSync(home.write("huge.wasm", EMPTY_MODULE), 256 * 1024 * 1024 + 1);
  execFileSync("mkfifo", [home.at("pipe.wasm")]);
  const CAUSES = {
    text: /is not a WebAssembly module/,
    short: /is not a WebAssembly module/,
    package: /is not a WebAssembly module/,
    native: /is not a WebAssembly module/,
    huge: /over the limit of 256M/,
    pipe: /not an ordinary file/,
  };
  for (const [name, cause] of Object.entries(CAUSES)) {
    const result = await inJail(home, [], `${name}.wasm`);
    assertStatus(result, 126);
    assert.match(result.stderr, cause);
  }
  assertStatus(await inJail(home, [], "wasmer/package.wasm"), 127);
  home.write("empty.wasm", EMPTY_MODULE);
  assert.match((await inJail(home, [], "empty.wasm")).stderr, /compiling/);
});

test("a compiler that runs into a limit has that limit named", async () => {
  const home = new Home({ booted: false });
  home.write("a.wasm", EMPTY_MODULE);
  /** Puts a program that does `work` in the runtime's place. Its output file is `out`. */
  const compileWith = async (work, ...options) => {
    const headers = ["fcntl", "unistd"].map((name) => `#include <${name}.h>\n`).join("");
    const start = "int main(int n, char **words) { int out = open(words[n - 2], O_WRONLY);";
    home.write("runtime.c", `${headers}${start} ${work} }`);
    const program = home.write(".wasmtime/bin/wasmtime", "");
    assertStatus(await home.run(["cc", "runtime.c", "-o", program]), 0);
    const result = await inJail(home, options, "a.wasm");
    assertStatus(result, 126);
    return result.stderr;
  };
  assert.match(await compileWith("__builtin_trap();"), /memory limit of 1G\b.*--memory/);
  assert.match(await compileWith("return 1;", "--memory", "300M"), /memory limit of 300M\b/);

  const filled = 'lseek(out, (1 << 30) - 1, SEEK_SET); while (write(out, "x", 1) == 1); return 1;';
  const message = await compileWith(filled);
  assert.match(message, /its native code is over the limit of 1G\b/);
  assert.doesNotMatch(message, /--memory/);
});
