// Python packages that are built in a guest by the real setuptools: from git, and from an address.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Home, assertStatus, filesIn } from "../e2e/harness.mjs";
import { Authority, startHttps } from "../e2e/mocks.mjs";
import { startIndex, wheel } from "../e2e/python-index.mjs";

const DEBIAN_WHEELS = "/usr/share/python-wheels";

const PROJECT = {
  // Left to itself, `git archive` would drop the one, and change the other when the branch moves.
  ".gitattributes": "back.c export-ignore\n.git_archival.txt export-subst\n",
  ".git_archival.txt": "ref-names: $Format:%D$\n",
  "pyproject.toml": `[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
`,
  "setup.py": `from setuptools import Extension, setup
setup(name="native", version="1.0", py_modules=["front"], install_requires=["part"],
      ext_modules=[Extension("back", ["back.c"])],
      entry_points={"console_scripts": ["greet = front:main"]})
`,
  "front.py": "import back, part\ndef main(): print(back.__doc__, part.WORD)\n",
  "back.c": `#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "back", "compiled"};
PyMODINIT_FUNC PyInit_back(void) { return PyModule_Create(&module); }
`,
};

test("a git source with a C extension is built in guests, and stays at its commit", async () => {
  const home = new Home();
  const index = await startIndex();
  for (const file of fs.readdirSync(DEBIAN_WHEELS)) {
    const [name, version] = file.split("-");
    index.add({ name, version, file, bytes: fs.readFileSync(path.join(DEBIAN_WHEELS, file)) });
  }
  const part = wheel("part", "1.0", { files: { "part.py": "WORD = 'linked'" } });
  index.add(part);

  const git = (...words) =>
    execFileSync("git", ["-c", "user.name=T", "-c", "user.email=t@example.com", ...words], {
      cwd: home.folder("project"),
      encoding: "utf8",
    });
  const commit = (files) => {
    for (const [name, text] of Object.entries(files)) home.write(`project/inner/${name}`, text);
    git("add", ".");
    git("commit", "-qm", "Change");
    git("update-server-info");
    return git("rev-parse", "HEAD").trim();
  };
  git("init", "-qb", "main");
  const first = commit(PROJECT);
  const certificate = new Authority(home.tmp).issue("git.example.com");
  const host = await startHttps(certificate, (request, reply) => {
    const file = request.url.replace("/native.git", "project/.git").replace(/\?.*/, "");
    if (home.has(file)) reply.end(fs.readFileSync(home.at(file)));
    else reply.writeHead(404).end();
  });

  const source = "git+https://git.example.com/native.git@main#subdirectory=inner";
  const address = index.url.replace("simple", `packages/${part.file}`);
  const command = ["uvx", "--from", source, "--with", address, "greet"];
  const greet = async () => {
    const args = ["exec", ...host.options("git.example.com"), "--", ...command];
    const result = await home.fourwalls(args, { env: index.env });
    assertStatus(result, 0);
    assert.equal(result.stdout, "compiled linked\n");
  };
  await greet();
  const lock = filesIn(path.join(home.state, "locks")).find((file) => file.endsWith(".json"));
  const { packages } = JSON.parse(fs.readFileSync(lock, "utf8"));
  assert.deepEqual(Object.keys(packages), ["native", "native>setuptools", "native>wheel", "part"]);
  assert.equal(packages.native.commit, first);
  assert.equal(packages.part.origin, address);

  commit({ "front.py": "def main(): print('moved')\n" });
  fs.rmSync(path.join(home.cache, "packages"), { recursive: true });
  await greet();
});
