// Types the shell blocks of the README, getting started and the recipes, in order, on a terminal.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { Home, ROOT, SERVERS, assertStatus } from "../e2e/harness.mjs";
import { blocks, configOf } from "../e2e/manual.mjs";
import { Authority, startHttps } from "../e2e/mocks.mjs";
import { newToken } from "../e2e/traffic.mjs";

const CONFIG = ".cursor/mcp.json";
const QUESTION = /\[y\/N\] |\(not shown\): /g;

const home = new Home();
home.env.PATH = `${path.join(ROOT, "installed/opt/fourwalls/bin")}:${home.env.PATH}`;
const token = newToken("ghp_");
const github = await startHttps(new Authority(home.tmp).issue("api.github.com"), (_, reply) => {
  reply.setHeader("content-type", "application/json");
  reply.end(JSON.stringify({ title: "From the mock" }));
});

// All that differs from a reader's shell: the emulator, the mock, and the versions that we test.
const PRELUDE = `fourwalls() {
  case $1 in
  call | tools | exec | prepare) set -- "$1" --isolation emulated ${github.options("api.github.com").join(" ")} "\${@:2}" ;;
  wrap) set -- "$@" --isolation emulated ;;
  esac
  command fourwalls "$@"
}`;
const pin = (text) =>
  text.replace(/@modelcontextprotocol\/server-(\w+)/g, (_, name) => SERVERS[name][2]);

const original = pin(configOf(blocks("README.md", "json")[0]));
await home.prepare(SERVERS.github);
await home.prepare(SERVERS.filesystem);

/** Runs a block, says yes or gives the token when asked, and returns what the terminal showed. */
async function type(block) {
  home.write("block.sh", `${PRELUDE}\n${pin(block)}`);
  const terminal = home.spawn(["script", "-qec", "bash -e -o pipefail block.sh", "/dev/null"]);
  let shown = "";
  let answered = 0;
  terminal.child.stdout.on("data", (bytes) => {
    shown += bytes;
    for (const question of (shown.match(QUESTION) ?? []).slice(answered)) {
      terminal.child.stdin.write(question.includes("y/N") ? "y\n" : `${token}\n`);
      answered++;
    }
  });
  assertStatus(await terminal.ended(), 0);
  assert.ok(!shown.includes(token));
  return shown;
}

/** Runs each block of a page, and then its check. So a new block needs a new check. */
async function follow(t, page, checks) {
  // scripts/fresh-root and scripts/fresh-install try the lines that build and install.
  const all = blocks(page, "sh")
    .map((block) => block.replace(/^make .*\n/gm, ""))
    .filter(Boolean);
  assert.equal(all.length, checks.length);
  for (const [i, block] of all.entries()) {
    const [line] = block.match(/^fourwalls( [a-z_]+)+/m);
    await t.test(line, async () => checks[i](await type(block)));
  }
}

function assertWrapped(shown) {
  assert.match(shown, /\[1\/1\] github[^]*Wrapped 1 server/);
  assert.match(home.read(CONFIG), /bin\/fourwalls/);
  assert.doesNotMatch(home.read(CONFIG), /ghp_/);
}

test("the README", async (t) => {
  home.write(CONFIG, original);
  await follow(t, "README.md", [
    (shown) => {
      assertWrapped(shown);
      assert.match(shown, /resolving[^]*loading the server/, "long work shows progress");
    },
  ]);
  await type("fourwalls unwrap");
});

test("getting started", (t) =>
  follow(t, "docs/getting-started.md", [
    (shown) => assert.match(shown, /bare.*github/),
    assertWrapped,
    (shown) => assert.match(shown, /loading the server[^]*Buy milk/),
    (shown) => assert.match(shown, /read_text_file/),
    () => assert.equal(home.read(CONFIG), original),
  ]));

test("the recipes", (t) => {
  const sent = () =>
    github.requests.splice(0).map(({ url, headers }) => [url, headers.authorization]);
  const hasPage = () => assert.equal(home.read("site/index.html"), "<h1>Hello</h1>");
  return follow(t, "docs/recipes.md", [
    (shown) => {
      assert.match(shown, /\+<h1>Hello/);
      hasPage();
    },
    (shown) => {
      assert.match(shown, /index\.html/);
      hasPage();
    },
    (shown) => {
      assert.match(shown, /From the mock/);
      assert.deepEqual(sent(), [["/repos/acme/site/issues/7", `Bearer ${token}`]]);
    },
    (shown) => {
      assert.match(shown, /issues\/\{issue_number\}/);
      assert.doesNotMatch(shown, /list_issues/);
    },
    (shown) => {
      assert.match(shown, /api\.github\.com\/user/);
      assert.deepEqual(sent(), [["/zen", undefined]]);
    },
    (shown) => assert.match(shown, /Monday/),
    () => {
      assert.match(home.read("github.lock"), /server-github/);
      assert.equal(JSON.parse(home.read("sbom.json")).bomFormat, "CycloneDX");
    },
  ]);
});
