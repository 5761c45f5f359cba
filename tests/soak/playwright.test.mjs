// Playwright's server, with Debian's Chromium. Under emulation it needs minutes of a core.
import assert from "node:assert/strict";
import { test } from "node:test";

import { documented } from "../e2e/documented.mjs";
import { Home, textOf } from "../e2e/harness.mjs";
import { Authority, startHttps } from "../e2e/mocks.mjs";

// The policy opens every public host, so once the package is here, the rest runs where none is.
const PACKAGE = documented("playwright").command.slice(0, 3);
if (!process.env.FOURWALLS_TEST_OWN_NETWORK) await new Home().prepare(PACKAGE);
await import("../e2e/own-network.mjs");

const HOSTS = ["www.example.com", "update.googleapis.com"];

/** Past the default --timeout, which thus decides. */
const BROWSER_PATIENCE_MS = 11 * 60_000;

/** Lifts the two time limits for which the server has no option, so that a busy host passes too. */
function patience(home) {
  const script = "exports.default = ({ page }) => page.setDefaultTimeout(0);";
  const initPage = [home.write("browser/patient.cjs", script)];
  const browser = { initPage, launchOptions: { timeout: BROWSER_PATIENCE_MS } };
  return ["--config", home.write("browser/patient.json", JSON.stringify({ browser }))];
}

test("Playwright loads pages, and the files that it names are on the host", async (t) => {
  const home = new Home();
  await home.prepare(PACKAGE);
  const certificate = new Authority(home.tmp).issue(HOSTS);
  const site = await startHttps(certificate, (request, reply) => {
    reply.setHeader("Content-Type", "text/html");
    reply.end("<title>From the site</title>");
  });
  const { options, command } = documented("playwright", { "~/browser": home.folder("browser") });
  const mock = site.options(...HOSTS);
  const client = await home.connect([
    "run",
    ...options,
    ...mock,
    "--",
    ...command,
    ...patience(home),
  ]);
  const navigate = async (url) => {
    const call = { name: "browser_navigate", arguments: { url } };
    return textOf(await client.callTool(call, undefined, { timeout: BROWSER_PATIENCE_MS }));
  };

  const answer = await navigate("data:text/html,<title>Made up</title><h1>A heading</h1>");
  assert.match(answer, /Page Title: Made up/);
  const [, snapshot] = answer.match(/\[Snapshot\]\((.*)\)/) ?? assert.fail(answer);
  assert.match(home.read(`browser/${snapshot}`), /heading "A heading"/);

  assert.match(await navigate("https://www.example.com/"), /Page Title: From the site/);
  assert.match(site.requests[0].headers["user-agent"], /Chrome/);
  await navigate("https://update.googleapis.com/");
  await client.close();

  const events = home.events("net");
  const seen = events.map(({ decision, host, path }) => `${decision} ${host}${path ?? ""}`);
  t.diagnostic([...new Set(seen)].join(", "));
  assert.ok(events.some(({ host, reason }) => host === HOSTS[1] && /deny rule/.test(reason)));
  assert.ok(site.requests.every(({ headers }) => headers.host === HOSTS[0]));
  assert.doesNotMatch(client.stderr, /--memory|--disk|--timeout|--keep/);
});
