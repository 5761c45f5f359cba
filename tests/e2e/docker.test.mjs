// A README's `docker run` line, with no Docker on the host.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { Home, ROOT, assertStatus, textOf } from "./harness.mjs";
import { buildImage, serverLayer, writeOciFolder } from "./images.mjs";
import { Authority, startHttps } from "./mocks.mjs";

const PASSWD = "app:x:1234:1235::/home/app:/bin/false\n";
const TOKEN = "dummy-token-0123456789abcdef";

function writeImage(home) {
  const files = [
    { name: "etc/passwd", content: PASSWD },
    { name: "etc/group", content: "app:x:1235:\nstaff:x:50:app\n" },
    { name: "etc/resolv.conf", link: "../run/systemd/resolve/stub-resolv.conf" },
    { name: "etc/ssl/cert.pem", content: "the image's own" },
    { name: "home/app/", mode: 0o700, uid: 1234, gid: 1235 },
    { name: "proc/" },
    { name: "scratch/old", content: "" },
  ];
  const config = { Entrypoint: ["/server"], User: "app", Env: ["OWN=image", "SET=image"] };
  const image = buildImage({ layers: [serverLayer(), files], config });
  return writeOciFolder(home.at("image"), { latest: image });
}

test("a line runs its image as its user, with its mounts and variables", async () => {
  const home = new Home();
  home.write("work/.env", "hidden");
  home.write("docs/a", "readable");
  home.write("vars", "FROM_FILE=file\n");
  const [work, docs, site] = ["work", "docs", "site"].map((name) => home.folder(name));
  const line = [
    ...["docker", "run", "-i", "--rm", "-w", "/new"],
    ...["-e", "TOKEN", "-eSET=line", "--env-file=vars"],
    ...["-v", `${work}:/work`, "-v", "./site:/site", "-v", "data:/data"],
    ...["--tmpfs", "/scratch/inner", "-v", "/scratch/nameless", "--tmpfs", "/scratch"],
    ...["--mount", `type=bind,src=${docs},dst=/work/docs,ro`, writeImage(home)],
  ];
  const ours = ["--stage", site, "--secret", "TOKEN@api.example.com"];
  const options = { env: { TOKEN, UNNAMED: "host" } };
  const client = await home.connect(["run", ...ours, "--", ...line], options);
  const step = async (steps) => textOf(await client.callTool({ name: "do", arguments: { steps } }));

  assert.match(await step("id"), /^1234:1235(,1235)?,50(,1235)?$/);
  const expected = {
    cwd: "/new",
    "env HOME": "/home/app",
    "env OWN": "image",
    "env SET": "line",
    "env FROM_FILE": "file",
    "env UNNAMED": "unset",
    "cat /etc/passwd": PASSWD.replace("\n", " "),
    "cat /etc/resolv.conf": "nameserver 192.0.0.1 ",
    "write /home/app/a 1": "written",
    "ls /scratch": "inner nameless",
    "ls /work": "docs",
    "cat /work/docs/a": "readable",
    "write /work/docs/a 1": "EROFS",
    "write /work/new 1": "written",
    "write /site/page 2": "written",
    "write /data/kept 3": "written",
  };
  for (const [steps, answer] of Object.entries(expected))
    assert.equal(await step(steps), answer, steps);
  assert.match(await step("cat /etc/ssl/cert.pem"), /^-----BEGIN CERTIFICATE/);
  const placeholder = await step("env TOKEN");
  assert.equal(placeholder.length, TOKEN.length);
  assert.notEqual(placeholder, TOKEN);
  await client.close();

  assert.equal(home.events("start")[0].policy.mounts["/work"], work);
  assert.ok(home.events("file").some(({ path }) => path === `${work}/new`));
  assert.deepEqual([home.read("work/new"), home.has("site/page")], ["1", false]);
  assertStatus(await home.fourwalls(["apply"]), 0);
  assert.equal(home.read("site/page"), "2");
  assertStatus(await home.fourwalls(["undo"]), 0);
  assert.equal(home.has("work/new"), false);

  const again = ["docker", "run", "-u0", "-v", "data:/moved", "-v", "other:/data", line.at(-1)];
  const next = await home.fourwalls(["exec", "--", ...again, "cat", "/moved/kept", "ls", "/data"]);
  assertStatus(next, 0);
  assert.equal(next.stdout, "3\n\n");
});

test("a user other than root is restored from a snapshot, and reaches a granted host", async () => {
  const home = new Home();
  const api = await startHttps(
    new Authority(home.folder("authority")).issue("api.example.com"),
    (request, reply) => reply.end("reached"),
  );
  const server = fs.readFileSync(`${ROOT}/tests/e2e/fixtures/snapshot_server.py`, "utf8");
  const fetching = `import urllib.request as web
TOOLS["fetch"] = lambda: [os.getuid(), web.urlopen("https://api.example.com/").read().decode()]
METHODS =`;
  // The host's /usr, mounted, saves building an image with Python in it.
  const files = [
    ...["bin", "lib", "lib64"].map((name) => ({ name, link: `usr/${name}` })),
    { name: "server.py", content: server.replace("METHODS =", fetching) },
  ];
  const image = writeOciFolder(home.at("image"), { latest: buildImage({ layers: [files] }) });
  const line = ["docker", "run", "-u", "4321", "-v", "/usr:/usr:ro", image, "python3", "server.py"];
  const args = [...api.options("api.example.com"), "--allow", "api.example.com", "--", ...line];

  assertStatus(await home.fourwalls(["prepare", ...args]), 0);
  const result = await home.fourwalls(["call", "fetch", ...args]);
  assertStatus(result, 0);
  assert.deepEqual(JSON.parse(result.stdout), [4321, "reached"]);
  assert.match(home.stages()[0], /^(loaded|greeted)$/);
});

test("a flag that would reach the host is refused before anything starts", async () => {
  const home = new Home({ booted: false });
  const result = await home.fourwalls(["run", "--", "docker", "run", "--privileged", home.path]);
  assertStatus(result, 2);
  assert.match(result.stderr, /docker run: --privileged is refused/);
  assert.deepEqual(home.records(), []);
});
