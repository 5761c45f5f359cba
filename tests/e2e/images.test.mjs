// Images as the guest's root, from folders and archives. tests/interop has a registry.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { tar, tarGzBomb } from "./archives.mjs";
import { Home, assertStatus, filesIn, textOf } from "./harness.mjs";
import {
  blobPath,
  buildImage,
  buildIndex,
  dockerArchive,
  ociArchive,
  serverLayer,
  writeOciFolder,
} from "./images.mjs";

const release = (text, more = {}) =>
  buildImage({ layers: [{ release: text }], config: { Cmd: ["/server"] }, ...more });

const prepare = (home, image, ...options) =>
  home.fourwalls(["prepare", "--cold", ...options, "--image", image]);

function assertRefused(result, pattern, status = 125) {
  assertStatus(result, status);
  assert.match(result.stderr, pattern);
}

/** What the file /release holds in each stored tree. */
const releases = (home) =>
  filesIn(home.cache)
    .filter((file) => file.endsWith("/tree/root/release"))
    .map((file) => fs.readFileSync(file, "utf8"))
    .sort();

const dropTrees = (home) => fs.rmSync(path.join(home.cache, "packages"), { recursive: true });

function lockedDigest(home) {
  const [lock] = filesIn(home.state).filter((file) => /\/locks\/.*\.json$/.test(file));
  return JSON.parse(fs.readFileSync(lock, "utf8")).packages.image.version;
}

test("an image is the whole root, and runs as its configuration says", async () => {
  const home = new Home();
  const hostOnly = home.write("passwd", "app:x:7:7::/host:/bin/sh\n");
  const base = [
    { name: "usr/lib/accounts", content: "root:x:0:0::/root:\napp:x:1000:1001::/home/app:\n" },
    { name: "etc/passwd", link: "/usr/lib/accounts" },
    { name: "etc/group", content: "app:x:1001:\nstaff:x:50:other,app\nwheel:x:10:other\n" },
    { name: "etc/resolv.conf", link: "/run/missing/resolv.conf" },
    { name: "home/app/", mode: 0o700, uid: 1000 },
    { name: "home/app/key", content: "mine", mode: 0o600, uid: 1000 },
    { name: "srv/work/", uid: 1000 },
    { name: "srv/work/.env", content: "its own" },
    { name: "bin", link: "/usr/bin" },
    { name: "usr/bin/serve", link: "/server" },
    { name: "outside", link: hostOnly },
    { name: "dev/null", type: "3" },
    { name: "proc/" },
    ...["old/gone", "old/stays", "hidden/gone"].map((name) => ({ name, content: "1" })),
  ];
  const top = { "old/.wh.gone": "", "hidden/.wh..wh..opq": "", "hidden/new": "2" };
  const image = buildImage({
    layers: [base, serverLayer(), top],
    config: {
      Entrypoint: ["serve", "--first"],
      Cmd: ["--second"],
      Env: ["PATH=/bin", "A=image", "B=image"],
      User: "app",
      WorkingDir: "/srv/work",
    },
  });
  const folder = writeOciFolder(home.at("image"), { latest: image });
  const options = ["--image", `oci:${folder}`, "--env", "B=user"];

  const expected = {
    args: "serve --first --second",
    id: "1000:1001,50",
    cwd: "/srv/work",
    "env HOME": "/home/app",
    "env A": "image",
    "env B": "user",
    "ls /old": "stays",
    "ls /hidden": "new",
    "ls /usr/bin": "serve",
    "ls /usr/lib": "accounts",
    "cat /outside": "ENOENT",
    "cat /../config.json": "ENOENT",
    "cat /home/app/key": "mine",
    "cat .env": "its own",
    "write /home/app/key changed": "written",
    "write here text": "written",
    "write /tmp/there text": "written",
    "write /dev/null text": "written",
    "mode /tmp": "1777",
  };
  const client = await home.connect(["run", "--cold", ...options]);
  const steps = Object.keys(expected);
  const result = await client.callTool({ name: "do", arguments: { steps: steps.join(" ") } });
  await client.close();
  const lines = textOf(result).split("\n");
  assert.deepEqual(Object.fromEntries(steps.map((step, i) => [step, lines[i]])), expected);
  assert.equal(home.events("start")[0].packages[0].version, image.digest);

  // The second start needs nothing of the source, and has nothing of the first.
  fs.rmSync(path.join(folder, "blobs"), { recursive: true });
  const again = await home.fourwalls([
    ...["exec", ...options, "--entrypoint", "/server", "--user", "0:staff", "--"],
    ...["args", "id", "cat", "/home/app/key", "cat", "here"],
  ]);
  assertStatus(again, 0);
  assert.equal(again.stdout, "/server args id cat /home/app/key cat here\n0:50\nmine\nENOENT\n");
  assert.doesNotMatch(again.stderr, /resolving|downloading/);
});

test("both kinds of archive and an index of platforms give the image for amd64", async () => {
  const home = new Home({ booted: false });
  const index = buildIndex([release("arm", { architecture: "arm64" }), release("3 index")]);
  for (const image of [
    `oci-archive:${home.write("1.tar", ociArchive({ a: release("no"), b: release("1 oci") }))}:b`,
    `docker-archive:${home.write("2.tar", dockerArchive(release("2 docker"), "a:1"))}:a:1`,
    `oci:${writeOciFolder(home.at("3"), { latest: index })}`,
    home.write("4.tar", ociArchive({ latest: release("4 oci") })),
    home.write("5.tar", dockerArchive(release("5 docker"))),
  ])
    assertStatus(await prepare(home, image), 0);
  assert.deepEqual(releases(home), ["1 oci", "2 docker", "3 index", "4 oci", "5 docker"]);
  assertRefused(await prepare(home, `${home.at("2.tar")}:a:2`), /no image called a:2/);
});

test("a layer may be empty or come twice, as builders make them", async () => {
  const home = new Home({ booted: false });
  const layers = [{ release: "twice" }, [], { release: "between" }, { release: "twice" }, []];
  const latest = buildImage({ layers, config: { Cmd: ["/server"] } });
  assertStatus(await prepare(home, writeOciFolder(home.at("image"), { latest })), 0);
  assertStatus(await prepare(home, home.write("saved.tar", dockerArchive(latest))), 0);
  assert.deepEqual(releases(home), ["twice", "twice"]);
});

test("a tag that moves changes nothing until --update, even without the cache", async () => {
  const home = new Home({ booted: false });
  const [first, second] = [release("first"), release("second")];
  const image = `oci:${writeOciFolder(home.at("image"), { latest: first })}:latest`;
  assertStatus(await prepare(home, image), 0);
  writeOciFolder(home.at("image"), { latest: second });
  assertStatus(await prepare(home, image), 0);
  dropTrees(home);
  assertStatus(await prepare(home, image), 0);
  assert.deepEqual([releases(home), lockedDigest(home)], [["first"], first.digest]);

  const update = await prepare(home, image, "--update");
  assertStatus(update, 0);
  assert.match(update.stderr, new RegExp(`${first.digest}.*${second.digest}`));
  assert.deepEqual([releases(home), lockedDigest(home)], [["first", "second"], second.digest]);
});

test("a changed blob or archive under a lock is refused", async () => {
  const home = new Home({ booted: false });
  const [good, evil] = [release("good"), release("evil")];
  const image = `oci:${writeOciFolder(home.at("image"), { latest: good })}`;
  const archives = { "oci-archive": (latest) => ociArchive({ latest }) };
  archives["docker-archive"] = dockerArchive;
  assertStatus(await prepare(home, image), 0);
  for (const [kind, pack] of Object.entries(archives))
    assertStatus(await prepare(home, `${kind}:${home.write(kind, pack(good))}`), 0);
  dropTrees(home);

  for (const part of [(i) => i, (i) => i.manifest.config, (i) => i.manifest.layers[0]]) {
    home.write(`image/${blobPath(part(good).digest)}`, evil.blobs.get(part(evil).digest));
    assertRefused(await prepare(home, image), /digest|changed/);
    writeOciFolder(home.at("image"), { latest: good });
  }
  for (const [kind, pack] of Object.entries(archives))
    assertRefused(await prepare(home, `${kind}:${home.write(kind, pack(evil))}`), /--update/);
  assert.deepEqual(releases(home), []);
  assertStatus(await prepare(home, image), 0);
  assert.deepEqual(releases(home), ["good"]);
});

test("a hostile layer or archive is refused, and writes nothing outside", async () => {
  const home = new Home({ booted: false });
  const victim = home.folder("victim");
  const secret = home.write("secret", "canary");
  const up = "../".repeat(20);
  const hostile = {
    dots: [[{ name: `${up}${victim}/x` }], /\.\./],
    absolute: [[{ name: `${victim}/x` }], /absolute/],
    "link-out": [[{ name: "a", link: `${up}${victim}` }, { name: "a/x" }], /link/],
    "hard-link": [[{ name: "a", hardLink: `${up}${secret}` }], /link|\.\./],
    whiteout: [[{ name: `${up}${home.path}/.wh.secret` }], /\.\./],
    device: [[{ name: "disk", type: "4" }], /device/],
    // Just past the limit, so that it does no harm where nothing stops it.
    bomb: [tarGzBomb("zeros", 320), /bomb|times|limit/],
  };
  for (const [name, [layer, reason]] of Object.entries(hostile)) {
    const latest = buildImage({ layers: [{ release: name }, layer], config: { Cmd: ["/x"] } });
    const folder = writeOciFolder(home.at(`image-${Object.keys(hostile).indexOf(name)}`), {
      latest,
    });
    const result = await prepare(home, `oci:${folder}`);
    assertRefused(result, /layer 2/);
    assert.match(result.stderr, reason);
  }
  for (const kind of ["oci-archive", "docker-archive"]) {
    const file = home.write(`${kind}.tar`, tar(hostile.absolute[0]));
    assertRefused(await prepare(home, `${kind}:${file}`), /absolute/);
  }
  const saved = (layer) => home.write("saved.tar", dockerArchive(buildImage({ layers: [layer] })));
  assertRefused(await prepare(home, saved(hostile.bomb[0])), /layer 1.*(bomb|times|limit)/);
  const list = JSON.stringify([{ Config: `${up}${secret}`, Layers: [] }]);
  const reaching = home.write("reaching.tar", tar({ "manifest.json": list }));
  assertRefused(await prepare(home, reaching), /cannot open its/);
  assert.deepEqual([releases(home), filesIn(victim), home.read("secret")], [[], [], "canary"]);
});

test("an image that cannot or may not run says why", async () => {
  const home = new Home({ booted: false });
  const at = (name, latest) => `oci:${writeOciFolder(home.at(name), { latest })}`;
  const arm = release("arm", { architecture: "arm64" });
  assertRefused(await prepare(home, at("arm", arm)), /built for linux\/arm64/);
  const idle = at("idle", release("idle", { config: {} }));
  assertRefused(await prepare(home, idle), /no command/, 2);

  // Its passwd is a link to a file of the host's, which has that user.
  const link = home.write("passwd", "app:x:7:7::/:\n");
  const config = { Cmd: ["/x"], User: "app" };
  const stranger = at("stranger", buildImage({ layers: [[{ name: "etc/passwd", link }]], config }));
  assertRefused(await prepare(home, stranger), /no user "app"/);
  assertStatus(await prepare(home, stranger, "--user", "7"), 0);
});

test("an image that says that it is young, or does not say, waits for --min-release-age", async () => {
  const home = new Home({ booted: false });
  const attempt = (created) => {
    const folder = writeOciFolder(home.at("image"), { latest: release("aged", { created }) });
    return prepare(home, folder, "--min-release-age", "7d");
  };
  const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString();
  assertRefused(await attempt(daysAgo(6)), /too young: by its author's word/);
  assertRefused(await attempt(null), /does not say when it was built/);
  assertStatus(await attempt(daysAgo(8)), 0);
});

test("a shared lock gives another home the same image, and a crooked one is refused", async () => {
  const [mine, yours] = [new Home({ booted: false }), new Home({ booted: false })];
  const folder = writeOciFolder(mine.at("image"), { latest: release("first") });
  const shared = ["--lock", mine.at("team.lock")];
  assertStatus(await prepare(mine, folder, ...shared), 0);
  writeOciFolder(folder, { latest: release("second") });
  assertStatus(await prepare(yours, folder, ...shared), 0);
  assert.deepEqual(releases(yours), ["first"]);
  mine.write("team.lock", mine.read("team.lock").replace(/"sha256:.../, '"sha256:../'));
  assertRefused(await prepare(yours, folder, ...shared), /names no image by its SHA-256 digest/);
});
