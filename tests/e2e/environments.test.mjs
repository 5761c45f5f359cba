// Python's virtual environments as toolchains.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { Home, assertStatus, textOf } from "./harness.mjs";

// Its one tool says which of some paths it can read.
const SERVER = `
import json, os, sys

def main():
    for line in sys.stdin:
        request = json.loads(line)
        result = {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]}
        if request.get("method") == "initialize":
            result = {"protocolVersion": request["params"]["protocolVersion"],
                      "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
        if request.get("method") == "tools/call":
            paths = request["params"]["arguments"]["paths"]
            seen = {"prefix": sys.prefix, "readable": [p for p in paths if os.access(p, os.R_OK)]}
            result = {"content": [{"type": "text", "text": json.dumps(seen)}]}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
`;

/** Makes an environment, and returns the path of its site-packages. */
async function makeEnvironment(home, folder, ...options) {
  const make = ["/usr/bin/python3", "-m", "venv", "--without-pip", ...options, folder];
  assertStatus(await home.run(make), 0);
  return home.at(folder, "lib", fs.readdirSync(home.at(folder, "lib"))[0], "site-packages");
}

test("a server in a virtual environment needs no grant, sees no project, and is saved", async () => {
  const home = new Home();
  const packages = await makeEnvironment(home, "app/.venv");
  const module = home.write(`${packages}/server.py`, SERVER);
  const script = `#!${home.at("app/.venv/bin/python")}\nimport server\nserver.main()\n`;
  const program = home.write("app/.venv/bin/server", script, 0o755);
  const notes = home.write("app/notes.txt", "private");
  fs.symlinkSync(home.at("app"), home.at("app/.venv/share"));
  const paths = [module, notes, home.write("app/.venv/pip.conf", "private")];
  paths.push(home.at("app/.venv/share/notes.txt"));

  const look = async (...grants) => {
    const client = await home.connect(["run", ...grants, "--", program]);
    const result = await client.callTool({ name: "look", arguments: { paths } });
    await client.close();
    return JSON.parse(textOf(result));
  };
  const expected = { prefix: home.at("app/.venv"), readable: [module] };
  assert.deepEqual(await look(), expected);
  assert.deepEqual(await look(), expected);
  assert.deepEqual(home.stages(), ["greeted"]);
  assert.deepEqual((await look("--read", home.at("app"))).readable, [module, notes, paths[3]]);
});

test("an editable install runs with the grant that its error names", async () => {
  const home = new Home();
  const packages = await makeEnvironment(home, "env", "--copies", "--system-site-packages");
  home.write("app/pyproject.toml", "");
  home.write("app/src/hello.py", "import sys\nprint(sys.prefix, sys.base_prefix)");
  home.write(`${packages}/__editable__.hello-1.pth`, `${home.at("app/src")}\n`);
  const command = ["--", home.at("env/bin/python"), "-m", "hello"];

  const refused = await home.fourwalls(["exec", ...command]);
  assertStatus(refused, 2);
  const advice = refused.stderr.match(/editable install.*\n.*add: (.*)/)[1].split(" ");
  assert.deepEqual(advice, ["--read", home.at("app/src")]);
  const granted = await home.fourwalls(["exec", ...advice, ...command]);
  assertStatus(granted, 0);
  assert.equal(granted.stdout, `${home.at("env")} /usr\n`);
});
