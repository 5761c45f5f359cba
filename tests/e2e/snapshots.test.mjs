// A session that starts from a saved machine is as good as one that loaded its server itself.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Home, ROOT, assertStatus, descendants, procFile, textOf } from "./harness.mjs";

const RUNTIMES = { node: "mjs", python3: "py", sh: "sh" };
const ROOTS = { roots: {} };

/** One of the fixture servers, in a granted folder of a home of its own. */
class Server {
  /** Options for fourwalls, arguments for the server, and variables for fourwalls. */
  options = [];
  args = [];
  env = {};

  constructor(t, runtime = "node", homeOptions = {}) {
    const name = `snapshot_server.${RUNTIMES[runtime]}`;
    const source = fs.readFileSync(path.join(ROOT, "tests/e2e/fixtures", name));
    this.home = new Home(homeOptions);
    this.runtime = runtime;
    this.script = this.home.write(`server/${name}`, source);
    t.after(() => this.home.removeSnapshots());
  }

  words(subcommand) {
    const command = [this.runtime, this.script, ...this.args];
    return [subcommand, "--read", this.home.at("server"), ...this.options, "--", ...command];
  }

  /** Takes a session through the handshake and the list. It also has `call(tool, arguments)`. */
  async open(capabilities) {
    const session = this.home.start(this.words("run"), { env: this.env });
    const resultOf = ({ result, error }) =>
      result ?? assert.fail(`${error.message}\n${session.stderr}`);
    resultOf(await session.initialize(capabilities));
    assert.ok(resultOf(await session.request("tools/list")).tools.length > 0);
    session.call = async (name, given = {}) =>
      JSON.parse(textOf(resultOf(await session.request("tools/call", { name, arguments: given }))));
    return session;
  }

  /** Runs a session whose machine must come from `stage`, and returns what `use` does. */
  async session(stage, use = (session) => session.call("seen"), capabilities = {}) {
    const session = await this.open(capabilities);
    const value = await use(session);
    assertStatus(await session.finish(), 0);
    assert.deepEqual(this.home.stages(), [stage], session.stderr);
    return value;
  }
}

/** Draws in the session that is saved, and in two clones of each of its snapshots. */
async function assertClonesDiffer(t, server, alsoAsk = () => {}) {
  const use = async (session) => ({
    load: (await session.call("seen")).load,
    drawn: await session.call("draw"),
    also: await alsoAsk(session),
  });
  const sessions = [
    await server.session("booted", use),
    await server.session("greeted", use),
    await server.session("greeted", use),
    await server.session("loaded", use, ROOTS),
    await server.session("loaded", use, { sampling: {} }),
  ];
  assert.equal(new Set(sessions.map(({ load }) => load)).size, 1, "all are clones of one load");
  for (const source of Object.keys(sessions[0].drawn)) {
    await t.test(source, () => {
      const values = sessions.flatMap(({ drawn }) => drawn[source]);
      assert.deepEqual([...new Set(values)], values);
    });
  }
  return sessions.map(({ also }) => also);
}

test("clones of a Node server share no randomness", async (t) => {
  await assertClonesDiffer(t, new Server(t));
});

test("clones of a Python server share no randomness", async (t) => {
  const server = new Server(t, "python3");
  const seeded = await assertClonesDiffer(t, server, (session) => session.call("seeded"));
  await t.test("but a generator that it seeded itself repeats", async () => {
    const bare = await server.home.run([
      "python3",
      "-c",
      "import random as r; print(r.Random(7).random())",
    ]);
    assert.deepEqual(new Set(seeded), new Set([Number(bare.stdout)]));
  });
});

test("a restored session", async (t) => {
  const server = new Server(t);
  const remember = async (session) => {
    assert.deepEqual(await session.call("recall"), [null, null, null, null]);
    await session.call("remember", { text: "secret" });
    assert.deepEqual(await session.call("recall"), ["secret", "secret", "secret", "secret"]);
  };
  await server.session("booted", remember);
  const savedBy = Date.now();

  await t.test("has nothing that an earlier one wrote to memory or disk", async () => {
    await server.session("greeted", remember);
    await server.session("greeted", remember);
    await server.session("loaded", remember, ROOTS);
  });

  await t.test("shows what the server wrote to stderr while it loaded, once", async () => {
    const session = await server.session("greeted", (opened) => opened);
    assert.equal(session.stderr.match(/the server has loaded/g)?.length, 1, session.stderr);
  });

  await t.test("cannot write its snapshot", async () => {
    const files = server.home.snapshots();
    const before = await checksumOf(server.home, files);
    await server.session("greeted", async (session) => {
      await remember(session);
      const { pid } = descendants(session.pid).find(({ program }) => program.startsWith("qemu"));
      assertHeldReadOnly(pid, files);
    });
    assert.equal(await checksumOf(server.home, files), before);
  });

  await t.test("has the right time, however old its snapshot is", async () => {
    const leewayMs = 5000;
    await sleep(Math.max(0, savedBy + 3 * leewayMs - Date.now()));
    await server.session("greeted", async (session) => {
      const [earliest, now, latest] = [Date.now(), await session.call("now"), Date.now()];
      assert.ok(now > earliest - leewayMs && now < latest + leewayMs, `off by ${now - latest} ms`);
    });
  });
});

/** Of content alone, since other homes link and unlink the booted kernel's. It skips the holes. */
async function checksumOf(home, files) {
  const script = `
import errno, hashlib, os, sys
for name in sys.argv[1:]:
    fd, at, digest = os.open(name, os.O_RDONLY), 0, hashlib.sha256()
    try:
        while True:
            at = os.lseek(fd, at, os.SEEK_DATA)
            page = os.pread(fd, 4096, at)
            if page != bytes(len(page)):
                digest.update(b"%d " % at + page)
            at += len(page)
    except OSError as error:
        assert error.errno == errno.ENXIO and at > 0
    print(os.fstat(fd).st_size, digest.hexdigest())
`;
  const result = await home.run(["python3", "-c", script, ...files]);
  assertStatus(result, 0);
  return result.stdout;
}

/** A process must map one of `files`, but only privately, and have none open for writing. */
function assertHeldReadOnly(pid, files) {
  const inodes = files.map((file) => String(fs.statSync(file).ino));
  const mappings = procFile(pid, "maps")
    .split("\n")
    .map((line) => line.split(/ +/))
    .filter(([, , , , inode]) => inodes.includes(inode));
  assert.ok(mappings.length > 0, "it maps a snapshot");
  for (const [, permissions] of mappings) assert.match(permissions, /p$/);

  const held = fs
    .readdirSync(`/proc/${pid}/fd`)
    .filter((fd) => inodes.includes(String(fs.statSync(`/proc/${pid}/fd/${fd}`).ino)));
  assert.ok(held.length > 0, "it has a snapshot open");
  for (const fd of held) {
    const flags = parseInt(procFile(pid, `fdinfo/${fd}`).match(/^flags:\s+(\d+)/m)[1], 8);
    assert.equal(flags & (fs.constants.O_WRONLY | fs.constants.O_RDWR), 0);
  }
}

test("a change takes effect at the next start", async (t) => {
  const server = new Server(t);
  const { home } = server;
  const node = home.at(".nvm/versions/node", process.version, "bin/node");
  fs.cpSync(process.execPath, node);
  server.env = { PATH: `${path.dirname(node)}:${home.env.PATH}`, GREETING: "hello" };
  server.options = ["--env", "GREETING"];
  server.args = ["--read", home.at("server/settings")];
  const first = await server.session("booted");
  assert.deepEqual([first.edition, first.file, first.variable], ["first", null, "hello"]);

  /** The server loads anew and sees the change, and from then on that load is restored. */
  const assertSeen = async (field, value) => {
    const seen = await server.session("booted");
    assert.deepEqual(seen[field], value);
    assert.deepEqual(await server.session("greeted"), seen);
  };

  await t.test("but a new file that the server never asked for drops nothing", async () => {
    home.write("server/unrelated", "new");
    assert.deepEqual(await server.session("greeted"), first);
  });

  await t.test("a client with other capabilities", async () => {
    const other = { ...first, capabilities: ROOTS };
    assert.deepEqual(await server.session("loaded", undefined, ROOTS), other);
    assert.deepEqual(await server.session("greeted", undefined, ROOTS), other);
    assert.deepEqual(await server.session("greeted"), first);
  });

  await t.test("an edited script, even of the same size and date", async () => {
    const { atime, mtime } = fs.statSync(server.script);
    home.write(server.script, home.read(server.script).replace('"first"', '"later"'));
    fs.utimesSync(server.script, atime, mtime);
    await assertSeen("edition", "later");
  });

  await t.test("a new file where the server had found none", async () => {
    home.write("server/settings", "found");
    await assertSeen("file", "found");
  });

  await t.test("a variable with another value", async () => {
    server.env.GREETING = "goodbye";
    await assertSeen("variable", "goodbye");
  });

  await t.test("an upgraded Node", async () => {
    fs.copyFileSync(node, `${node}.new`);
    fs.appendFileSync(`${node}.new`, "+");
    fs.renameSync(`${node}.new`, node);
    await assertSeen("nodeBytes", first.nodeBytes + 1);
  });

  await t.test("a grant that is taken away", async () => {
    server.args = ["--read", home.write("notes/a.txt", "granted")];
    server.options = ["--read", home.at("notes")];
    await assertSeen("file", "granted");
    server.options = [];
    await assertSeen("file", null);
  });
});

async function assertLoadsEachTime(server) {
  const [first, second] = [await server.session("booted"), await server.session("booted")];
  assert.notEqual(first.load, second.load);
}

test("a server in another runtime starts from the booted kernel", async (t) => {
  await assertLoadsEachTime(new Server(t, "sh"));
});

test("so does a Node server with a worker thread", async (t) => {
  const server = new Server(t);
  server.args = ["--worker"];
  await assertLoadsEachTime(server);
});

test("so does a server that writes a granted file while it loads", async (t) => {
  const server = new Server(t);
  server.options = ["--write", server.home.folder("logs")];
  server.args = ["--write", server.home.at("logs/log")];
  await assertLoadsEachTime(server);
  assert.equal(server.home.read("logs/log"), "loaded\nloaded\n");
});

test("`prepare` loads the server ahead of time, and --cold loads it anew", async (t) => {
  const server = new Server(t, "python3");
  assertStatus(await server.home.fourwalls(server.words("prepare")), 0);
  const { load } = await server.session("loaded");

  const saved = server.home.snapshots();
  server.options = ["--cold"];
  assert.notEqual((await server.session("booted")).load, load);
  assert.deepEqual(server.home.snapshots(), saved);
  server.options = [];
  assert.equal((await server.session("greeted")).load, load);
});

test("the cache", async (t) => {
  // These snapshots get damaged, so none may be shared with another home.
  const server = new Server(t, "python3", { booted: false });
  const { home } = server;

  await t.test("is filled once by simultaneous first starts", async () => {
    const loads = await Promise.all(
      Array.from({ length: 4 }, async () => {
        const session = await server.open();
        const { load } = await session.call("seen");
        assertStatus(await session.finish(), 0);
        return load;
      }),
    );
    assert.equal(new Set(loads).size, 1);
    const machines = home.records().flatMap(({ events }) => events.filter(({ from }) => from));
    assert.equal(machines.filter(({ from }) => from === "boot").length, 1);
  });

  const overwrite = (file) => fs.writeFileSync(file, Buffer.alloc(32 << 20, "x"), { flag: "r+" });
  const harms = {
    overwritten: () => home.snapshots().forEach(overwrite),
    truncated: () => home.snapshots().forEach((file) => fs.truncateSync(file, 1 << 20)),
    deleted: () => fs.rmSync(home.cache, { recursive: true }),
  };
  for (const [name, harm] of Object.entries(harms)) {
    await t.test(`repairs itself when ${name}`, async () => {
      harm();
      const seen = await server.session("boot");
      assert.deepEqual(await server.session("greeted"), seen);
    });
  }
});

test("a restored guest can stop its timer tick when it is idle", async () => {
  const result = await new Home().shell("cat /proc/timer_list");
  assertStatus(result, 0);
  assert.match(result.stdout, /\.nohz +: [1-9]/);
});
