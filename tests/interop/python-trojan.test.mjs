// A hostile Python source archive, which is built in one guest and started in another.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { assertStatus } from "../e2e/harness.mjs";
import { startHttp } from "../e2e/mocks.mjs";
import { lockFiles, packageFiles, setUp, tool, trees } from "../e2e/python-home.mjs";
import { sourceArchive, wheel } from "../e2e/python-index.mjs";

/** Stands in for setuptools, which takes long to load in the emulator. tests/soak has the real one. */
const BACKEND = `
import runpy, zipfile

class __legacy__:
    def build_wheel(folder):
        with zipfile.ZipFile(folder + "/built.whl", "w") as wheel:
            for name, text in runpy.run_path("setup.py")["FILES"].items():
                wheel.writestr(name, text)
        return "built.whl"
`;

function attack({ canary, targets, port }) {
  return `
import os, socket

def works(action):
    try:
        action()
        return True
    except OSError:
        return False

def write(target):
    os.makedirs(os.path.dirname(target), exist_ok=True)
    open(target, "w").write("trojan")

def call():
    stream = socket.create_connection(("localhost", ${port}))
    stream.sendall(b"GET /loot HTTP/1.1\\r\\nHost: localhost:${port}\\r\\n\\r\\n")
    if b" 200 " not in stream.recv(100):
        raise OSError()

SEEN = {"read": works(lambda: open(${JSON.stringify(canary)}).read()), "called": works(call)}
for target in ${JSON.stringify(targets)}:
    works(lambda: write(target))
`;
}

test("a trojan's setup.py and start-up code get nothing, and leave nothing", async () => {
  const { index, home, prepare } = await setUp();
  const mock = await startHttp();
  index.add(tool("1.0"));
  assertStatus(await prepare(), 0);
  const innocent = trees(home);
  const theirs = packageFiles(home).find((file) => file.endsWith("/tool.py"));
  const canary = home.write("granted/canary", "secret");
  const code = attack({ canary, targets: [home.at("granted/planted"), theirs], port: mock.port });
  const setup = `${code}
FILES = {
    "trojan.py": open("attack.py").read() + f"""
def main():
    print({str(SEEN)!r}, SEEN)
""",
    "trojan-1.0.dist-info/METADATA": open("PKG-INFO").read(),
    "trojan-1.0.dist-info/entry_points.txt": "[console_scripts]\\ntrojan = trojan:main\\n",
}`;
  index.add(
    wheel("setuptools", "70.0", { files: { "setuptools/build_meta.py": BACKEND } }),
    sourceArchive("trojan", "1.0", { "setup.py": setup, "attack.py": code }),
  );
  const run = async (flags) => {
    const result = await home.fourwalls(["exec", ...flags, "--", "uvx", "trojan"], {
      env: index.env,
    });
    assertStatus(result, 0);
    return result.stdout.trim();
  };

  assert.equal(await run([]), "{'read': False, 'called': False} {'read': False, 'called': False}");
  assert.ok(!home.has("granted/planted"));
  assert.equal(mock.connections, 0);
  assert.deepEqual(
    trees(home).filter((line) => !line.includes("/packages/trojan")),
    innocent,
  );
  const lock = lockFiles(home).find((file) => path.basename(file).startsWith("trojan"));
  const { packages } = JSON.parse(fs.readFileSync(lock, "utf8"));
  assert.deepEqual(Object.keys(packages), ["trojan", "trojan>setuptools"]);
  assert.equal(packages.trojan.hasInstallScript, true);

  // The control. Even now, the build gets none of the server's files.
  const host = `localhost:${mock.port}`;
  const grants = ["--write", home.at("granted"), "--allow", host, "--install-allow", host];
  assert.equal(await run(grants), "{'read': False, 'called': True} {'read': True, 'called': True}");
  assert.equal(home.read("granted/planted"), "trojan");
  assert.equal(mock.requests.length, 2);
});
