// Python packages: uvx and pipx run, against an index on loopback. Neither tool is installed.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Home, assertStatus, filesIn, textOf } from "./harness.mjs";
import { Authority, startHttp } from "./mocks.mjs";
import { sourceArchive, startIndex, wheel } from "./python-index.mjs";

const SERVER = `
import json, sys

def serve(report):
    for line in sys.stdin:
        message = json.loads(line)
        results = {
            "initialize": lambda: {
                "protocolVersion": message["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "small", "version": "1"},
            },
            "tools/list": lambda: {"tools": [{"name": "report", "inputSchema": {"type": "object"}}]},
            "tools/call": lambda: {"content": [{"type": "text", "text": json.dumps(report())}]},
        }
        if "id" in message:
            result = results.get(message["method"], dict)()
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
`;

const REPORTER = `
import os, sys
import small

def report():
    return {
        "arguments": sys.argv[1:],
        "child": os.popen("from-data").read().split(),
        "packages": [folder for folder in sys.path if folder.endswith("-packages")],
        "shared": open(sys.prefix + "/share/note").read(),
        "compiled": os.path.exists(small.__cached__) and sys.dont_write_bytecode,
        "pth": hasattr(sys, "pth_ran"),
        "variables": repr(os.environ),
    }

def main():
    small.serve(report)
`;

const tool = (version, options) =>
  wheel("tool", version, { scripts: { tool: "tool:main" }, files: { "tool.py": "" }, ...options });

async function setUp(settings) {
  const index = await startIndex(settings);
  const home = new Home();
  const prepare = (flags = [], command = ["uvx", "tool"], env = index.env) =>
    home.fourwalls(["prepare", "--cold", ...flags, "--", ...command], { env });
  return { index, home, prepare };
}

function assertSays(result, status, pattern) {
  assertStatus(result, status);
  assert.match(result.stderr, pattern);
}

const lockFiles = (home) => filesIn(path.join(home.state, "locks")).filter((f) => /json$/.test(f));
const packageFiles = (home) => filesIn(path.join(home.cache, "packages"));

function locked(home) {
  const [file, ...others] = lockFiles(home);
  assert.deepEqual(others, []);
  return JSON.parse(fs.readFileSync(file, "utf8")).packages;
}

const versions = (home) =>
  Object.entries(locked(home)).map(([key, { version }]) => `${key} ${version}`);

/** Each file of each tree, with its mode and a hash of its content. */
function trees(home) {
  const describe = (file) => {
    const stat = fs.lstatSync(file);
    const content = stat.isFile() ? fs.readFileSync(file) : fs.readlinkSync(file);
    return `${file} ${stat.mode} ${createHash("sha256").update(content).digest("hex")}`;
  };
  return packageFiles(home)
    .filter((file) => file.includes("/tree/"))
    .map(describe);
}

test("a Python server answers through uvx and pipx run, and its index's password stays out", async () => {
  const home = new Home();
  const certificate = new Authority(home.tmp).issue("127.0.0.1");
  const index = await startIndex({ login: "user:sesame-4711", certificate });
  const env = { ...index.env, PIP_CERT: certificate.caFile };
  index.add(
    wheel("Small.Server", "1.0", {
      scripts: { "small-server": "reporter:main" },
      extras: ["more"],
      requires: ["small; extra == 'more'", "absent; sys_platform == 'win32'"],
      files: {
        "reporter.py": REPORTER,
        "hook.pth": "import sys; sys.pth_ran = sys.dont_write_bytecode = True\n",
        "small_server-1.0.data/data/share/note": "shared",
        "small_server-1.0.data/scripts/from-data":
          "#!python\nimport sys, small\nprint(sys.executable, small.__name__)\n",
      },
    }),
    wheel("small", "2.0", { files: { "small-2.0.data/purelib/small.py": SERVER } }),
  );

  for (const [command, stage] of [
    [["uvx", "small-server[more]@latest"], "booted"],
    [["pipx", "run", "--spec", "small-server[more]", "small-server"], "greeted"],
  ]) {
    const client = await home.connect(["run", "--", ...command, "--flag"], { env });
    const answer = await client.callTool({ name: "report", arguments: {} });
    await client.close();
    const { variables, packages, ...seen } = JSON.parse(textOf(answer));
    assert.deepEqual(seen, {
      arguments: ["--flag"],
      child: ["/fourwalls-package/bin/python", "small"],
      shared: "shared",
      compiled: true,
      pth: true,
    });
    assert.match(packages.join(), /^\/fourwalls-package\/lib\/python3\.\d+\/site-packages$/);
    assert.doesNotMatch(variables, /sesame/);
    assert.equal(home.stages()[0], stage);
    // The second command is the same server, and needs no index.
    index.stop();
  }
  assert.deepEqual(versions(home), ["small 2.0", "small-server 1.0"]);
  assert.doesNotMatch(fs.readFileSync(lockFiles(home)[0], "utf8"), /127\.0\.0\.1/);
  for (const file of [...filesIn(home.state), ...packageFiles(home)])
    if (fs.lstatSync(file).isFile()) assert.ok(!fs.readFileSync(file).includes("sesame"), file);
});

test("a Python lock holds against a new release, a changed archive and a deleted cache", async () => {
  const { index, home, prepare } = await setUp({ html: true });
  const part = (version, text) => wheel("part", version, { files: { "part.py": text } });
  const command = ["uv", "tool", "run", "tool@latest"];
  const wipe = () => fs.rmSync(path.join(home.cache, "packages"), { recursive: true });
  index.add(tool("1.0", { requires: ["part>=1"] }), part("1.0", "a = {'x', 'y', 'z'}"));
  assertStatus(await prepare([], command), 0);
  const before = trees(home);
  assert.ok(before.some((line) => /part\.cpython-\d+\.pyc /.test(line)));

  index.add(part("1.1", "a = 2"));
  wipe();
  assertStatus(await prepare([], command), 0);
  assert.deepEqual(trees(home), before);

  index.add(part("1.0", "a = 'changed'"));
  wipe();
  assertSays(await prepare([], command), 125, /part-1\.0-py3-none-any\.whl has changed/);
  assert.deepEqual(trees(home), []);

  assertSays(await prepare(["--update", "--yes"], command), 0, /part.*1\.0.*1\.1/);
  assert.deepEqual(versions(home), ["part 1.1", "tool 1.0"]);
});

test("a wheel that would write outside its tree is refused", async () => {
  const { index, home, prepare } = await setUp();
  const outside = home.at("outside");
  index.add(tool("1.0", { entries: [{ name: "../".repeat(20) + outside, content: "x" }] }));
  assertSays(await prepare(), 125, /tool-1\.0-py3-none-any\.whl.*\.\./);
  index.add(tool("1.1", { scripts: { "../../outside": "tool:main" } }));
  assertSays(await prepare([], ["uvx", "tool@1.1"]), 125, /malformed command/);
  assert.ok(!home.has("outside"));
  assert.deepEqual(trees(home), []);
});

test("the minimum release age goes by upload times, and fails without them", async () => {
  const { index, home, prepare } = await setUp();
  const plain = await startIndex({ html: true });
  for (const one of [index, plain]) one.add(tool("1.0"), { ...tool("2.0"), time: new Date() });
  const flags = ["--min-release-age", "72h"];
  assertSays(await prepare(flags, undefined, plain.env), 125, /has no upload time/);
  assertStatus(await prepare(flags), 0);
  assert.deepEqual(versions(home), ["tool 1.0"]);
});

test("each mistake in a Python command gets its own message and status", async () => {
  const { index, prepare } = await setUp();
  index.add(tool("1.0"), sourceArchive("raw", "1.0", { "setup.py": "" }));
  assertSays(await prepare([], ["uvx", "--with-editable", ".", "tool"]), 2, /--with-editable/);
  assertSays(await prepare([], ["uvx", "absent"]), 125, /no index has absent/);
  assertSays(await prepare([], ["uvx", "--from", "tool", "x"]), 127, /no command x; it has: tool/);
  assertSays(await prepare(["--ignore-scripts"], ["uvx", "raw"]), 125, /raw.* has no wheel/);
  index.stop();
  assertSays(
    await prepare([], ["uvx", "tool@2"]),
    125,
    /cannot reach the Python index[^]*pip\.conf/,
  );
});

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
