// The shipped policies as files. tests/soak/policies.test.mjs runs their servers.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { LINES } from "./documented.mjs";
import { filesHolding } from "./client-configs.mjs";
import { Home, ROOT, assertStatus } from "./harness.mjs";
import { TOKEN, entriesFor } from "./shipped-entries.mjs";

const FOLDER = path.join(ROOT, "build/policies");
const PREFIX = path.join(ROOT, "installed/opt/fourwalls");
const OWN = ".config/fourwalls/policies";
const TYPES = ["npm", "pypi", "oci"];
const NAMES = fs.readdirSync(FOLDER).flatMap((file) => file.match(/^(.*)\.json$/)?.[1] ?? []);

const textOf = (name) => fs.readFileSync(path.join(FOLDER, `${name}.json`), "utf8");
const newHome = () => new Home({ booted: false });

async function policies(home, words = [], options = {}) {
  const result = await home.fourwalls(["policies", ...words, "--json"], options);
  assertStatus(result, 0);
  return JSON.parse(result.stdout);
}

/** Gets as far as looking for the command, which comes after all checks of the policy. */
const load = (home, ...words) => home.fourwalls(["exec", ...words, "--", "no-such-command"]);

test("the index, the files, the page and the trials name the same policies", async () => {
  const index = await policies(newHome());
  assert.deepEqual(index.map(({ name }) => name).sort(), [...NAMES].sort());
  const page = fs.readFileSync(path.join(ROOT, "docs/shipped.md"), "utf8");
  const rows = Array.from(page.matchAll(/^\| `([\w-]+)` \|.*/gm), ([row, name]) => [name, row]);
  assert.deepEqual(rows.map(([name]) => name).sort(), [...NAMES].sort());

  const packages = index.flatMap((entry) => TYPES.flatMap((t) => entry[t].map((p) => t + p)));
  assert.equal(new Set(packages).size, packages.length, "two policies are for one package");
  for (const { name, variant_of: full, npm, pypi, oci } of index) {
    assert.equal([...npm, ...pypi, ...oci].length === 0, full !== undefined, name);
    const tried = fs.existsSync(path.join(ROOT, `tests/soak/policies/${name}.mjs`));
    assert.ok(tried || LINES.get(name)?.includes(`--policy ${name} `), `nothing runs ${name}`);

    const row = new Map(rows).get(full ?? name) ?? assert.fail(`${name} is a variant of nothing`);
    const [, from, version] = row.match(/^\|[^|]*\| `(\S+)` ([^\s|]+)/) ?? assert.fail(row);
    assert.ok(textOf(name).startsWith(`// Derived from ${from} ${version}`), name);
    if (!full) assert.ok([...npm, ...pypi, ...oci].includes(from), name);
    for (const [, pinned] of textOf(name).matchAll(/"command": .*\w(?:@|==)(\d[^"]*)"/g))
      assert.equal(pinned, version, name);
  }
});

test("each loads, and a variant has nothing that its full policy lacks", async () => {
  const home = newHome();
  for (const name of NAMES) {
    const { policy, variant_of: fullName } = await policies(home, [name]);
    for (const secret of Object.keys(policy.secrets ?? {})) home.env[secret] = "a-dummy-value";
    assertStatus(await load(home, "--policy", name), 127);
    assert.ok(policy.command.length > 0, name);
    for (const key of ["read", "write", "stage", "roots"]) assert.ok(!policy[key], name);
    if (!fullName) continue;
    const { policy: full } = await policies(home, [fullName]);
    assert.ok(!policy.tools?.["*"], `${name} would offer a later version's tools`);
    assert.deepEqual([policy.secrets, policy.deny], [full.secrets, full.deny], name);
  }
});

test("wrap gives each server's usual entries its policy, and each token its hosts", async () => {
  const home = newHome();
  const rows = entriesFor(home.folder("notes/graph"));
  const full = (await policies(home)).filter((entry) => !entry.variant_of);
  assert.deepEqual(new Set(rows.map(([name]) => name)), new Set(full.map(({ name }) => name)));
  const mcpServers = Object.fromEntries(rows.map(([, entry], i) => [`s${i}`, entry]));
  home.write(".cursor/mcp.json", JSON.stringify({ mcpServers }));
  const wrap = async (...flags) => {
    const result = await home.fourwalls(["wrap", "--isolation", "emulated", "--json", ...flags]);
    assertStatus(result, 0);
    assert.ok(!(result.stdout + result.stderr).includes(TOKEN));
    return JSON.parse(result.stdout).configs[0].servers;
  };
  const planned = await wrap("--dry-run");
  const servers = await wrap("--yes", "--no-prepare");

  for (const [i, [name, entry, hosts, note = /^$/]] of rows.entries()) {
    const [server, label] = [servers[i], JSON.stringify(entry)];
    assert.deepEqual([server.status, server.shipped], ["wrapped", name], label);
    assert.deepEqual(server.after, planned[i].after, label);
    assert.match(server.notes.join(), note, label);
    const { policy } = await policies(home, [path.basename(server.policy, ".json")]);
    const tied = Object.values(policy.secrets ?? {}).map((secret) => secret.hosts);
    assert.deepEqual(tied, hosts, label);
    const rules = JSON.stringify([policy.allow, policy.tools]);
    for (const host of hosts.flat()) assert.ok(rules.includes(host), `${label} lacks ${host}`);
  }
  const store = home.at(".local/state/fourwalls/secrets/store.json");
  assert.deepEqual(await filesHolding(home, [TOKEN]), [store]);
});

test("an installed fourwalls has them, and prints one as it is", async () => {
  const [home, program] = [newHome(), path.join(PREFIX, "bin/fourwalls")];
  const index = await policies(home, [], { program });
  assert.equal(index.length, NAMES.length);
  for (const entry of index) assert.ok(entry.path.startsWith(PREFIX) && fs.existsSync(entry.path));
  const { stdout } = await home.fourwalls(["policies", "github"], { program });
  assert.equal(stdout, textOf("github"));
});

test("the user's policy goes before ours, even a broken one", async () => {
  const home = newHome();
  home.env.GITHUB_PERSONAL_ACCESS_TOKEN = "a-dummy-value";
  const own = home.write(`${OWN}/github.json`, '{"mistake": 1}');
  assert.match((await load(home, "--policy", "github")).stderr, /unknown key "mistake"/);
  const { stdout } = await home.fourwalls(["policies"]);
  assert.match(stdout, /^github +Yours, in place of ours: .*\n(.*\n)*github-read +GitHub/);

  fs.rmSync(own);
  assertStatus(await load(home, "--policy", "github"), 127);
  fs.symlinkSync("unmounted", own);
  assertStatus(await load(home, "--policy", "github"), 2);
  fs.rmSync(home.at(OWN), { recursive: true });
  fs.symlinkSync("unmounted", home.at(OWN));
  assertStatus(await load(home, "--policy", "github"), 2);
});

test("an unknown name gets the nearest, of the user's and ours", async () => {
  const home = newHome();
  home.write(`${OWN}/notebook.json`, "{}");
  for (const [result, wanted] of [
    [await load(home, "--policy", "gihtub"), /nearest is github,/],
    [await home.fourwalls(["policies", "notebok"]), /nearest is notebook,/],
    [await home.fourwalls(["policies", "../settings"]), /not the name of a policy/],
  ]) {
    assertStatus(result, 2);
    assert.match(result.stderr, wanted);
  }
});

test("no session may write them", async () => {
  const home = newHome();
  assertStatus(await load(home, "--read", FOLDER), 127);
  for (const grant of [FOLDER, path.join(FOLDER, "github.json")]) {
    const result = await load(home, "--write", grant);
    assertStatus(result, 2);
    assert.match(result.stderr, /would let the server change/);
  }
});
