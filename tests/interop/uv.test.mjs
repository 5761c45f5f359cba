// Our choice of versions against uv's own, on an index that is full of traps.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Home, assertStatus, filesIn } from "../e2e/harness.mjs";
import { startIndex, wheel } from "../e2e/python-index.mjs";

const CONDA = process.env.FOURWALLS_TEST_CONDA;
assert.ok(CONDA, "run this with scripts/interop");

const NEEDS = {
  // The newest of each of these wants another "shared", so one of them has to give way.
  left: [
    ["1.0", { requires: ["shared<2"] }],
    ["2.0", { requires: ["shared>=3"] }],
  ],
  right: [["1.0", { requires: ["Shared (>=1,!=1.6,<3)"] }]],
  "many[Fast_Mode]": [
    [
      "1.0",
      {
        extras: ["fast-mode", "slow", "inner"],
        requires: [
          "many[inner]; extra == 'fast-mode'",
          "engine~=1.4.0; extra == 'inner' and python_version >= '3'",
          "absent; extra == 'slow'",
          "absent; os_name == 'nt'",
          "absent; sys_platform == 'darwin' and platform_release >= '20.0'",
          "capped>=1,<3.0.0dev",
          "tool",
        ],
      },
    ],
  ],
  withdrawn: [["1.0"], ["2.0", { yanked: true }]],
  pinned: [["1.0"], ["2.0", { yanked: true }]],
  early: [["1.0"], ["2.0rc1"], ["2.0.dev3"]],
  "named>=2.0b1": [["1.0"], ["2.0b2"]],
  unfinished: [["0.1a1"], ["0.1a2"]],
  epoch: [["2024.1"], ["1!0.1"], ["1!0.1.post1"]],
  future: [["1.0"], ["2.0", { python: ">=3.99" }]],
  foreign: [
    ["1.0", { tag: "py3-none-manylinux2014_x86_64" }],
    ["2.0", { tag: "py3-none-win_amd64" }],
  ],
  "series==1.*": [["1.9"], ["1.10"], ["2.0"]],
  "Odd.Name": [["1.0"]],
  private: [["9.0"]],
};
const OTHERS = {
  shared: ["1.5", "1.6", "2.0", "3.0"],
  engine: ["1.4.2", "1.5"],
  added: ["1", "2"],
  capped: ["1.0", "2.0rc1"],
};

async function startIndexes(html) {
  const [main, own] = [await startIndex({ html }), await startIndex({ html })];
  main.add(wheel("tool", "1.0", { requires: Object.keys(NEEDS), scripts: { tool: "tool:main" } }));
  for (const [need, releases] of Object.entries(NEEDS))
    for (const [version, options] of releases)
      main.add({ ...wheel(need.match(/[\w.]+/)[0], version, options), yanked: options?.yanked });
  for (const [name, versions] of Object.entries(OTHERS))
    main.add(...versions.map((version) => wheel(name, version)));
  own.add(wheel("private", "1.0"));
  return { ...main.env, UV_INDEX: own.url };
}

// Debian's Python has an old pip, and conda-forge's a new one.
for (const [python, html] of [
  ["/usr/bin/python3", true],
  [path.join(CONDA, "bin/python"), false],
])
  test(`the versions are those that uv chooses, from ${html ? "HTML" : "JSON"}`, async () => {
    const home = new Home();
    const env = await startIndexes(html);
    const uv = [path.join(CONDA, "bin/uv"), "pip", "compile", "--python", python, "-"];
    const theirs = await home.run(
      [...uv, "--no-header", "--no-annotate", "--no-python-downloads"],
      {
        env,
        input: "tool\nadded<2\npinned==2.0\n",
      },
    );
    assertStatus(theirs, 0);

    const command = ["uvx", "--python", python, "--with", "added<2,pinned==2.0", "tool"];
    assertStatus(await home.fourwalls(["prepare", "--cold", "--", ...command], { env }), 0);
    const lock = filesIn(path.join(home.state, "locks")).find((file) => file.endsWith(".json"));
    const { packages } = JSON.parse(fs.readFileSync(lock, "utf8"));
    const ours = Object.values(packages).map(({ name, version }) => `${name}==${version}`);
    assert.deepEqual(ours.sort(), theirs.stdout.trim().split("\n").sort());
    assert.ok(ours.includes("left==1.0") && ours.includes("private==1.0"), ours.join());
  });

/** From an authority without key usage, as many companies have. Python 3.13 would refuse it. */
function sloppyCertificate(cwd) {
  const make = (name, more = "") => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const words = `req -x509 ${key} -subj /CN=${name} -out ${name}.pem ${more}`;
    execFileSync("openssl", words.trim().split(" "), { cwd, stdio: "pipe" });
  };
  make("ca");
  make("leaf", "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1");
  const [cert, key] = ["pem", "key"].map((ending) => fs.readFileSync(`${cwd}/leaf.${ending}`));
  return { cert, key, caFile: `${cwd}/ca.pem` };
}

test("an installed Python that fits the newest release is chosen, and takes pip's authority", async () => {
  const home = new Home();
  const certificate = sloppyCertificate(home.folder("authority"));
  const index = await startIndex({ certificate });
  const options = { scripts: { tool: "tool:main" } };
  const files = { "tool.py": "import sys, ssl\ndef main(): print(sys.base_prefix, sys.prefix)\n" };
  index.add(
    wheel("tool", "1.0", options),
    wheel("tool", "2.0", { ...options, files, python: ">=3.12" }),
  );
  const env = { ...index.env, PIP_CERT: certificate.caFile, PATH: `/usr/bin:${CONDA}/bin` };
  const result = await home.fourwalls(["exec", "--", "uvx", "tool"], { env });
  assertStatus(result, 0);
  assert.equal(result.stdout, `${fs.realpathSync(CONDA)} /fourwalls-package\n`);
});
