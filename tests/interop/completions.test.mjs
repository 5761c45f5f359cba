// The installed completions in real shells, and the installed man pages under man-db.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Home, ROOT, assertStatus } from "../e2e/harness.mjs";

const PREFIX = path.join(ROOT, "installed/opt/fourwalls");
const SHARE = path.join(PREFIX, "share");
const SESSION = "20261225T124501-3fa9c2";
const START = { v: 1, event: "start", name: "recorded", command: ["x"] };

// What is typed after "fourwalls ", and what Tab adds to it.
const CASES = [
  ["prep", "are"],
  ["--vers", "ion"],
  ["help doc", "tor"],
  ["help log verif", "y"],
  ["log verif", "y"],
  ["log verify --ke", "y"],
  ["log report --output memo", ".txt"],
  ["gc --forg", "et-undo"],
  ["gc --isol", ""],
  ["gc ", "--"],
  ["run --isol", "ation"],
  ["run --isolation em", "ulated"],
  ["run --isolation=em", "ulated"],
  ["run --cold --fresh s", "ession"],
  ["run --permit url", "-elicitation"],
  ["run --read memo", ".txt"],
  ["run --read=memo", ".txt"],
  ["run --stage me", "als/"],
  ["run --memory memo", ""],
  ["run --policy my-", "own"],
  ["run --policy github-r", "ead"],
  ["run --policy memo.", "txt"],
  ["policies my-", "own"],
  ["run --secret API_", "KEY@"],
  ["run --secret K@host:443 --env A=b --pin ch", "anges"],
  ["secret rem", "ove"],
  ["secret remove API_", "KEY"],
  ["secret set X --store ke", "yring"],
  ["learn --server recor", "ded"],
  ["wrap --server recor", ""],
  ["log 2026", SESSION.slice(4)],
  [`undo ${SESSION} memo`, ".txt"],
  ["exec --env A=b -- only-in-this-t", "est"],
  ["exec --env A=b -- cat memo", ".txt"],
  ["exec -- fourwalls doc", "tor"],
  ["exec -- cat --isol", ""],
  ["run --policy evil", ""],
  ["log evil", ""],
];

async function furnishedHome() {
  const home = new Home({ booted: false });
  home.env.PATH = [path.join(PREFIX, "bin"), home.at("bin"), "/usr/bin", "/bin"].join(":");
  home.env.TERM = "xterm";
  home.write("bin/only-in-this-test", "#!/bin/sh\n", 0o755);
  home.write("memo.txt", "");
  home.folder("meals");
  for (const name of ["my-own", "evil$(touch ran)", "evil`touch ran`", "evil\x1b[2J"])
    home.write(`.config/fourwalls/policies/${name}.json`, "{}");
  for (const name of [SESSION, "evil$(touch ran)", "evil\x1b[2J"])
    home.write(`.local/state/fourwalls/records/${name}.jsonl`, `${JSON.stringify(START)}\n`);
  const set = ["secret", "set", "API_KEY", "--store", "file"];
  assertStatus(await home.fourwalls(set, { input: "a dummy value" }), 0);
  return home;
}

function assertCompleted(home, lines) {
  assert.deepEqual(
    lines.map((line) => line.trimEnd()),
    CASES.map(([typed, added]) => `fourwalls ${typed}${added}`),
  );
  assert.ok(!home.has("ran"));
}

/** Types each case and Tab on a terminal. The shell has Ctrl-T move its line to the file "lines". */
async function type(home, shell) {
  const keys = CASES.map(([typed]) => `fourwalls ${typed}\t\x14`).join("");
  const terminal = home.spawn(["script", "-qec", shell, "/dev/null"]);
  terminal.child.stdin.write(`${keys}exit 0\n`);
  assertStatus(await terminal.ended(), 0);
  return home.read("lines").split("\n").slice(0, -1);
}

test("bash completes commands, options, values and names", async () => {
  const home = await furnishedHome();
  home.write(
    "rc",
    `XDG_DATA_DIRS=${SHARE}:/usr/share
     . /usr/share/bash-completion/bash_completion
     bind -x '"\\C-t": printf "%s\\n" "$READLINE_LINE" >>lines; READLINE_LINE='`,
  );
  assertCompleted(home, await type(home, "bash --rcfile rc -i"));
});

test("zsh completes commands, options, values and names", async () => {
  const home = await furnishedHome();
  home.write(
    ".zshrc",
    `fpath=(${SHARE}/zsh/site-functions $fpath)
     autoload compinit && compinit -u -D
     move() { print -r -- $BUFFER >>lines; BUFFER= }
     zle -N move && bindkey -e && bindkey '^T' move`,
  );
  assertCompleted(home, await type(home, "zsh -d -i"));
});

test("fish completes commands, options, values and names", async () => {
  const home = await furnishedHome();
  const script = "for line in $argv; complete -C $line; echo END; end";
  const typed = CASES.map(([words]) => `fourwalls ${words}`);
  const env = { XDG_DATA_DIRS: `${SHARE}:/usr/share` };
  const result = await home.run(["fish", "-c", script, ...typed], { env });
  assertStatus(result, 0);
  assert.equal(result.stderr, "");
  const offers = result.stdout.split("END\n");
  const lines = typed.map((line, i) => {
    const start = line.lastIndexOf(" ") + 1;
    // Where nothing starts with the word, fish offers looser matches.
    const words = offers[i].split("\n").map((offer) => offer.split("\t")[0]);
    const fitting = words.filter((word) => word && word.startsWith(line.slice(start)));
    let shared = fitting[0] ?? line.slice(start);
    while (!fitting.every((word) => word.startsWith(shared))) shared = shared.slice(0, -1);
    return line.slice(0, start) + shared;
  });
  assertCompleted(home, lines);
});

test("each command has a clean man page with its options, and help that fits", async () => {
  const home = new Home({ booted: false });
  const env = { LC_ALL: "C.UTF-8", MANWIDTH: "80", MANROFFSEQ: "" };
  const read = async (name, section) => {
    const file = path.join(SHARE, `man/man${section}/${name}.${section}`);
    const page = await home.run(["man", "--warnings", "-E", "UTF-8", "-l", file], { env });
    assertStatus(page, 0);
    assert.equal(page.stderr, "", name);
    assert.match((await home.run(["lexgrog", file])).stdout, new RegExp(`: "${name} - \\w`));
    assert.doesNotMatch(page.stdout, /@[A-Z]+@/);
    return page.stdout;
  };
  const help = async (...words) => {
    const { stdout } = await home.fourwalls(["help", ...words]);
    for (const line of stdout.split("\n")) assert.ok(line.length <= 100, `too wide: ${line}`);
    assert.match(stdout, /^Example:$/m, `help ${words.join(" ")}`);
    return stdout;
  };

  const overview = await read("fourwalls", 1);
  const commands = [...(await help()).matchAll(/^ {2}([a-z]+) +[A-Z]/gm)].map((m) => [m[1]]);
  for (const words of commands) {
    const name = ["fourwalls", ...words].join("-");
    const [page, usage] = await Promise.all([read(name, 1), help(...words)]);
    assert.ok(overview.includes(`${name}(1)`), name);
    for (const [option] of usage.matchAll(/(?<=^ {2})--[a-z-]+/gm))
      assert.ok(page.includes(option), `${name} lacks ${option}`);
    for (const [, verb] of usage.matchAll(new RegExp(`^ {2}${words[0]} ([a-z]+) +[A-Z]`, "gm")))
      commands.push([words[0], verb]);
  }
  assert.equal(fs.readdirSync(path.join(SHARE, "man/man1")).length, commands.length + 1);

  const policy = await read("fourwalls-policy", 5);
  const schema = JSON.parse(fs.readFileSync(path.join(SHARE, "fourwalls/policy.schema.json")));
  for (const key of [...Object.keys(schema.properties), "hosts", "max_requests"])
    assert.ok(policy.includes(` ${key}: `), key);
});
