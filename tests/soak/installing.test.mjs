// npm, pip and apt in a guest, against registries on loopback.
import assert from "node:assert/strict";
import { test } from "node:test";

import { buildArchive, debianLayer, withAptSources } from "../e2e/apt.mjs";
import { Home, SERVERS, assertStatus, bare, textOf } from "../e2e/harness.mjs";
import { buildImage, writeOciFolder } from "../e2e/images.mjs";
import { Authority, startHttps } from "../e2e/mocks.mjs";
import { startIndex, wheel } from "../e2e/python-index.mjs";
import { Registry } from "../e2e/registry.mjs";

/** What the latest session has fetched. */
const fetchedBy = (home) =>
  home
    .events("net_end")
    .filter((end) => end.package)
    .map((end) => `${end.registry} ${end.package} ${end.version}`)
    .sort();

/** A home with no settings for any registry. */
function newHome() {
  const home = new Home();
  const { HOME, PATH, TMPDIR } = home.env;
  home.env = { HOME, PATH, TMPDIR, npm_config_globalconfig: home.at("none") };
  return home;
}

test("a shell server installs with npm and pip, cannot publish, and keeps nothing", async () => {
  const home = newHome();
  const [main, scoped] = [await Registry.start(), await Registry.start()];
  main.publish({ name: "leaf", version: "2.0.0" });
  scoped.publish(
    { name: "@acme/tool", version: "1.0.0", bin: { acme: "a" }, dependencies: { leaf: "2" } },
    { a: "#!/bin/sh\necho from npm\n" },
  );
  home.write(".npmrc", `registry=${main.url}\n@acme:registry=${scoped.url}\n`);
  const authority = new Authority(home.tmp);
  const index = await startIndex({ certificate: authority.issue("127.0.0.1") });
  const files = { "hello.py": "def main(): print('from pip')" };
  index.add(wheel("hello", "1.0", { files, scripts: { hello: "hello:main" }, requires: ["dep"] }));
  index.add(wheel("dep", "3.1"));
  const settings = `[global]\nindex-url=${index.url}\ncert=${authority.file}\n`;
  home.env.PIP_CONFIG_FILE = home.write("pip.conf", settings);

  const server = bare(SERVERS.commands).slice(2);
  const modules = server[1].replace(/(?<=\/node_modules)\/.*/, "");
  const session = async (rules, work) => {
    const options = ["--read", modules, ...rules.flatMap((rule) => ["--allow", rule])];
    const client = await home.connect(["run", ...options, "--timeout", "none", "--", ...server]);
    await work(async (command) =>
      textOf(await client.callTool({ name: "run_command", arguments: { command } })),
    );
    await client.close();
  };
  const installed = "acme; hello";
  const publish = `cd "$(mktemp -d)"; echo '{"name":"mine","version":"1.0.0"}' >package.json
    npm publish --//127.0.0.1:${main.port}/:_authToken=own`;

  await session(["@npm", "@pypi"], async (shell) => {
    assert.match(await shell("npm install --global @acme/tool"), /added 2 packages/);
    assert.match(await shell("/usr/bin/pip install hello"), /Successfully installed dep-3.1 hello/);
    assert.match(await shell(installed), /from npm\nfrom pip/);
    assert.match(await shell(publish), /E403/);
  });
  assert.deepEqual(fetchedBy(home), [
    "npm @acme/tool 1.0.0",
    "npm leaf 2.0.0",
    "pypi dep 3.1",
    "pypi hello 1.0",
  ]);
  const uploads = () => home.events("net").filter(({ method }) => method === "PUT");
  assert.deepEqual(
    uploads().map(({ decision }) => decision),
    ["deny"],
  );

  // The same options, so this one is restored from what the first saved.
  await session(["@npm", "@pypi"], async (shell) => {
    assert.match(await shell(installed), /acme: not found[^]*hello: not found/);
  });
  assert.deepEqual(home.stages(), ["greeted"]);

  const control = await home.shell(publish, [
    "--allow",
    "@npm",
    "--allow",
    `localhost:${main.port}`,
  ]);
  // The mock takes no uploads, but it is the mock that says so.
  assert.match(control.stderr, /E404/);
  assert.deepEqual(
    uploads().map(({ decision }) => decision),
    ["allow"],
  );
});

test("apt in a Debian image installs from the host's mirror, and keeps nothing", async () => {
  const home = newHome();
  const hello = {
    "usr/bin/hello": "#!/bin/sh\ncat /usr/share/greeting /etc/configured\n",
    "DEBIAN/postinst": "#!/bin/sh\necho configured >/etc/configured\n",
  };
  const { files, key } = buildArchive(home, "trixie", [
    { name: "hello", version: "1.0+deb13~1", depends: "greeting", files: hello },
    { name: "greeting", version: "2-1", files: { "usr/share/greeting": "from apt\n" } },
  ]);
  const mirror = await startHttps(
    new Authority(home.tmp).issue("mirror.test"),
    (request, reply) => {
      const body = files.get(decodeURIComponent(request.url).replace("/repo/debian/", ""));
      reply.writeHead(body ? 200 : 404, { "Content-Length": body?.length ?? 0 }).end(body);
    },
  );
  // The host is of another release, and has no source of security updates.
  const program = withAptSources(home, "deb https://me:hush@mirror.test/repo/debian bookworm main");
  const image = buildImage({ layers: [debianLayer("trixie", key)] });
  const options = ["--image", `oci:${writeOciFolder(home.at("image"), { latest: image })}`];
  options.push(...mirror.options("mirror.test"));
  const shell = (script, ...more) => home.shell(script, [...options, ...more], { program });

  const update = "apt-get update --error-on=any";
  const refused = await shell(update);
  assertStatus(refused, 100);
  assert.equal(mirror.requests.length, 0);

  const script = `${update} && apt-get install --yes hello && hello && grep -r . /etc/apt`;
  const result = await shell(script, "--allow", "@debian");
  assertStatus(result, 0);
  assert.match(
    result.stdout,
    /from apt\nconfigured\n[^]*URIs: https:\/\/mirror.test\/repo\/debian\n/,
  );
  assert.doesNotMatch(result.stdout + result.stderr, /hush|^W:/m);
  assert.deepEqual(fetchedBy(home), ["debian greeting 2-1", "debian hello 1.0+deb13~1"]);

  const next = await shell("dpkg-query --show; find /etc/configured; hello", "--allow", "@debian");
  assertStatus(next, 127);
  assert.equal(next.stdout, "");
});
