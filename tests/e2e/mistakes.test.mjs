// What a new user gets wrong. Each mistake gets its cause and its fix, and none needs a guest.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { FOURWALLS, Home, assertStatus } from "./harness.mjs";
import { blocks, configOf } from "./manual.mjs";

const ESCAPE = "\x1b";
const CONFIG = configOf(blocks("README.md", "json")[0]);
const TOOLS = "fourwalls tools --isolation emulated";
const WRAP = "fourwalls wrap --yes --no-prepare --store file";
const READ_ONLY = "mkdir -m 555 other && cd other && export HOME=$PWD &&";
const FULL = `mkdir other && mount -t tmpfs -o size=16k none other && cp -r .cursor other &&
  cd other && export HOME=$PWD && { cat /dev/zero >filler 2>/dev/null; true; } &&`;
// As an id with no account, or the password file would lead to the real home of whoever tests.
const HOMELESS = "unset HOME; unshare --map-user=1234567";
// The system's folders are searched whatever PATH says, so only QEMU is left in them.
const NO_NODE = `q=qemu-system-x86_64 && mkdir bin && mount --bind /usr/bin bin &&
  mount -t tmpfs none /usr/local && mount -t tmpfs none /usr/bin &&
  : >/usr/bin/$q && bin/mount --bind bin/$q /usr/bin/$q &&`;

// The line, its status, the cause and the fix.
const MISTAKES = [
  ["fourwalls warp", 2, /unknown command "warp"/, /nearest is wrap\./],
  ["fourwalls policy", 2, /unknown command/, /nearest is policies\./],
  ["fourwalls npx -y some-server", 2, /unknown command "npx"/, /after "fourwalls run --"/],
  ["fourwalls install", 2, /unknown command/, /^ {2}(?!The nearest).*--help/m],
  ["fourwalls --verison", 2, /must come before --verison/, /--version/],
  ["fourwalls log verfy", 2, /unknown command "log verfy"/, /nearest is log verify\./],
  ["fourwalls log eade", 2, /no session is on record/, /Start one/],
  ["fourwalls wrap --dryrun", 2, /unknown option/, /nearest is --dry-run\./],
  ["fourwalls wrap --server githb", 2, /no config has a server/, /nearest is "github"/],
  ["fourwalls wrap github", 1, /cannot read/, /--server NAME/],
  ["fourwalls wrap", 1, /cannot ask here/, /add: --yes/],
  ["rm -r .cursor; fourwalls wrap", 0, /found no config/, /fourwalls wrap CONFIG/],
  ["echo '{\"a\" 1}' >.cursor/mcp.json; fourwalls wrap", 1, /line 1, column/, /missing comma/],
  [`${HOMELESS} fourwalls wrap`, 1, /cannot find your home/, /Set HOME/],
  ["fourwalls policies githb", 2, /no policy named/, /nearest is github,/],
  ["fourwalls policies list", 2, /no policy named/, /^ {2}`fourwalls policies` lists all/m],
  ["fourwalls secret set", 2, /takes one name/, /fourwalls secret set NAME/],
  ["fourwalls secret set KEY value", 2, /cannot be an argument/, /pipe it in/],
  [`${TOOLS} npx -y some-server`, 2, /"--" is missing/, /-- npx/],
  [`${TOOLS} --read nowhere -- true`, 2, /does not exist/, /Correct the path/],
  [`${TOOLS} --policy github`, 2, /has no value/, /secret set GITHUB_PERSONAL_ACCESS_TOKEN/],
  [`echo '{"alow":[]}' >p.json; ${TOOLS} --policy p.json`, 2, /unknown key/, /is "allow"/],
  [`${TOOLS} -- 'npx -y some-server'`, 127, /cannot find the command/, /a word of its own/],
  [`${READ_ONLY} echo value | fourwalls secret set KEY --store file`, 1, /denied/, /writable/],
  [`${READ_ONLY} ${TOOLS} -- true`, 125, /denied/, /XDG_STATE_HOME/],
  [`${FULL} echo value | fourwalls secret set KEY --store file`, 1, /No space/, /gc --all/],
  [`${FULL} ${WRAP}`, 1, /No space/, /gc --all/],
  [`${FULL} ${TOOLS} -- true`, 125, /No space/, /gc --all/],
  [`${NO_NODE} ${TOOLS} -- npx -y some-server`, 127, /command npx/, /apt install nodejs npm/],
];

function newUser() {
  const home = new Home({ booted: false });
  home.env.PATH = `${path.dirname(FOURWALLS)}:/usr/bin:/bin`;
  home.env.TERM = "xterm";
  home.write(".cursor/mcp.json", CONFIG);
  return home;
}

test("each mistake gets its cause and its fix", async () => {
  for (const [line, status, cause, fix] of MISTAKES) {
    const home = newUser();
    const shell = [...(line.includes("mount ") ? ["unshare", "-rmn"] : []), "sh", "-c", line];
    const result = await home.run(shell);
    const said = result.stdout + result.stderr;
    assert.equal(result.status, status, `${line}\n${said}`);
    for (const pattern of [cause, fix]) assert.match(said, pattern, `${line}\n${said}`);
  }
});

test("a project's diff names its policy in full, and hides the token", async () => {
  const home = newUser();
  home.write("project/.cursor/mcp.json", CONFIG);
  const result = await home.fourwalls(["wrap", "--dry-run"], { cwd: home.at("project") });
  assert.match(result.stdout, /^\+.*"--policy", "[^"]*github-cursor-[0-9a-f]{16}\.json"/m);
  assert.doesNotMatch(result.stdout, /ghp_/);
});

test("colour is for a terminal without NO_COLOR", async () => {
  const home = newUser();
  const line = "fourwalls wrap --dry-run";
  const isColoured = async (typed) => {
    const result = await home.spawn(["script", "-qec", typed, "/dev/null"]).ended();
    assert.match(result.stdout, /github/);
    return result.stdout.includes(ESCAPE);
  };
  assert.ok(await isColoured(line));
  for (const typed of [`NO_COLOR=1 ${line}`, `TERM=dumb ${line}`, `${line} | cat`])
    assert.ok(!(await isColoured(typed)), typed);
});

test("a reader that has gone is no error", async () => {
  const home = newUser();
  // Unlike `| head -1`, this pipe is sure to be closed before the first write.
  const closed = "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; rm pipe;";
  for (const words of ["help", "policies", "policies github", "wrap --dry-run", "ps"]) {
    const result = await home.run(["sh", "-c", `${closed} fourwalls ${words} >&4`]);
    assertStatus(result, 0);
    assert.doesNotMatch(result.stderr, /pipe|cannot write/i);
  }
});

test("Ctrl-C at wrap's question changes nothing", async () => {
  const home = newUser();
  const terminal = home.spawn(["script", "-qec", "exec fourwalls wrap", "/dev/null"]);
  let shown = "";
  terminal.child.stdout.on("data", (bytes) => (shown += bytes));
  await terminal.until("the question", () => shown.includes("[y/N]"));
  terminal.child.stdin.write("\x03");
  await terminal.ended();
  assert.equal(home.read(".cursor/mcp.json"), CONFIG);
  assert.ok(!home.has(".config/fourwalls/policies"));
});
