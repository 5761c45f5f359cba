// What @npm, @pypi and @debian allow and record. tests/soak has the package managers themselves.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { withAptSources } from "./apt.mjs";
import { Home, assertStatus, filesIn } from "./harness.mjs";
import { startHttp } from "./mocks.mjs";

const ARCHIVES = {
  "/npm/@acme/part/-/part-1.2.3.tgz": ["npm", "@acme/part", "1.2.3"],
  "/pypi/packages/Some_Tool-2.0-py3-none-any.whl": ["pypi", "some-tool", "2.0"],
  "/debian/pool/h/hello_1.0%2bdeb12_all.deb": ["debian", "hello", "1.0+deb12"],
};
const WRITES = [
  "-X PUT -d {} $0/npm/part",
  "-X DELETE $0/npm/part/-rev/1",
  "-F :action=file_upload -F content=@/etc/hosts $0/pypi/",
  "-T /etc/hosts $0/debian/incoming/a_1_all.deb",
  "-X GET -d {} $0/npm/part",
  "-H 'X-HTTP-Method-Override: PUT' $0/npm/part",
];
const curl = (words) => `curl -s -o /dev/null -w '%{http_code}\\n' ${words}`;

test("a registry can be read but not written, and the record names each package", async () => {
  const mirror = await startHttp((request, reply) =>
    reply.writeHead(request.url.includes("missing") ? 404 : 200).end("bytes"),
  );
  const base = `http://127.0.0.1:${mirror.port}`;
  const withLogin = base.replace("//", "//me:hush@");
  const home = new Home();
  home.env = { HOME: home.path, PATH: home.env.PATH, npm_config_globalconfig: home.at("none") };
  home.env.PIP_CONFIG_FILE = home.write("pip.conf", `[global]\nindex-url=${withLogin}/pypi/simple`);
  home.write(".npmrc", `registry=${withLogin}/npm\n@acme:registry=${withLogin}/npm\n`);
  const program = withAptSources(home, `deb ${withLogin}/debian bookworm main\n`);
  const run = (script, ...rules) => {
    const options = rules.flatMap((rule) => ["--allow", rule]);
    return home.fourwalls(["exec", ...options, "--", "sh", "-c", script, base], { program });
  };
  const registries = ["@npm", "@pypi", "@debian"];

  // More requests than the timeline shows come first.
  const reads = ["$0/npm/a[1-10]", "$0/npm/missing/-/missing-1.0.0.tgz"];
  reads.push(...Object.keys(ARCHIVES).map((path) => `$0${path}`));
  const show = "env; cat /etc/fourwalls-npmrc; cat ~/.npmrc ~/pip.conf /etc/apt/sources.list";
  const script = [`curl -s ${reads.join(" ")} >&2`, `(${show}) >&2`, ...WRITES.map(curl)];
  const denied = await run(script.join("\n"), ...registries);
  assertStatus(denied, 0);
  assert.equal(denied.stdout, "403\n".repeat(WRITES.length));
  assert.equal(mirror.requests.length, 14);
  assert.ok(
    mirror.requests.every(({ method, headers }) => method === "GET" && !headers.authorization),
  );
  assert.ok(denied.stderr.includes(`\n@acme:registry=${base}/npm/\n`), denied.stderr);
  assert.doesNotMatch(denied.stderr, /hush/);
  for (const file of filesIn(home.state))
    assert.doesNotMatch(fs.readFileSync(file, "utf8"), /hush/);

  const lines = (await home.fourwalls(["log", "--json"])).stdout.trim().split("\n");
  const fetched = lines.map((line) => JSON.parse(line)).filter((entry) => entry.package);
  assert.deepEqual(
    fetched.map((entry) => [entry.registry, entry.package, entry.version]),
    Object.values(ARCHIVES),
  );
  const timeline = (await home.fourwalls(["log"])).stdout;
  for (const [registry, name, version] of Object.values(ARCHIVES))
    assert.ok(timeline.includes(`fetched ${name} ${version} from ${registry}`), timeline);

  const granted = await run(WRITES.map(curl).join("\n"), ...registries, `localhost:${mirror.port}`);
  assert.equal(granted.stdout, "200\n".repeat(WRITES.length));
  assert.equal(mirror.requests.length, 14 + WRITES.length);
});
