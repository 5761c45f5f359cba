// A Python server from conda-forge, which brings an interpreter of its own.
import assert from "node:assert/strict";
import { test } from "node:test";

import { documented } from "../e2e/documented.mjs";
import { Home, textOf } from "../e2e/harness.mjs";
import { Authority, startHttps } from "../e2e/mocks.mjs";

const CONDA = process.env.FOURWALLS_TEST_CONDA ?? assert.fail("run this with scripts/interop");

test("mcp-server-fetch gets a page from the allowed host, and from no other", async () => {
  const home = new Home();
  const hosts = ["www.example.com", "other.example.com"];
  const site = await startHttps(new Authority(home.tmp).issue(hosts), ({ url }, reply) =>
    reply.end(url === "/robots.txt" ? "" : `the page at ${url}`),
  );
  const { options, command } = documented("mcp-server-fetch", { "~/conda": CONDA });
  const client = await home.connect([
    "run",
    ...options,
    ...site.options(...hosts),
    "--",
    ...command,
  ]);
  const get = (host) =>
    client.callTool({ name: "fetch", arguments: { url: `https://${host}/a`, raw: true } });

  assert.match(textOf(await get(hosts[0])), /the page at \/a/);
  const refused = await get(hosts[1]);
  assert.equal(refused.isError, true);
  assert.match(textOf(refused), /--allow other\.example\.com/);
  assert.deepEqual(
    site.requests.map(({ headers, url }) => headers.host + url),
    ["www.example.com/robots.txt", "www.example.com/a"],
  );
  await client.close();
});
