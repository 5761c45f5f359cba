// An image with a real runtime: this machine's Python, with its libraries.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";

import { Home, textOf } from "../e2e/harness.mjs";
import { buildImage, writeOciFolder } from "../e2e/images.mjs";

const SERVER = `
import json, os, random, sys
for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message:
        continue
    if message["method"] == "initialize":
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                  "serverInfo": {"name": "python", "version": "1"}}
    elif message["method"] == "tools/call":
        text = f"{os.getuid()} {os.path.exists('mark')} {random.random()}"
        open("mark", "w").close()
        result = {"content": [{"type": "text", "text": text}]}
    else:
        result = {"tools": [{"name": "mark", "inputSchema": {"type": "object"}}]}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
`;

function pythonLayer(program) {
  const library = program.replace("/bin/", "/lib/");
  // Our hook needs ctypes, and so libffi.
  const ctypes = fs.readdirSync(`${library}/lib-dynload`).find((name) => /^_ctypes\./.test(name));
  const linked = execFileSync("ldd", [program, `${library}/lib-dynload/${ctypes}`]).toString();
  const paths = [program, library, ...new Set(linked.match(/\/\S+(?= \()/g))];
  const options = ["-C", "/", "-chzf", "-", "--exclude=config-*", "--exclude=test"];
  return execFileSync("tar", [...options, ...paths.map((path) => path.slice(1))], {
    maxBuffer: 2 ** 30,
  });
}

test("a Python server in an image is restored, as its user and with nothing left over", async () => {
  const home = new Home();
  const python = fs.realpathSync("/usr/bin/python3");
  const latest = buildImage({
    layers: [pythonLayer(python), { "app/server.py": SERVER }],
    config: { Cmd: [python, "server.py"], User: "1000", WorkingDir: "/app" },
  });
  const folder = writeOciFolder(home.at("image"), { latest });
  const draws = new Set();
  for (const stage of ["booted", "greeted", "greeted"]) {
    const client = await home.connect(["run", "--image", folder]);
    const [uid, marked, draw] = textOf(await client.callTool({ name: "mark" })).split(" ");
    await client.close();
    assert.deepEqual([uid, marked, home.stages()], ["1000", "False", [stage]]);
    draws.add(draw);
  }
  assert.equal(draws.size, 3);
});
