// A client that we did not write uses real servers through a config that wrap has rewritten.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { filesHolding, parseJsonc, smallEnvironment } from "../e2e/client-configs.mjs";
import { Home, ROOT, SERVERS, assertStatus, textOf } from "../e2e/harness.mjs";
import { Authority, startHttps } from "../e2e/mocks.mjs";
import { newToken } from "../e2e/traffic.mjs";

const INSPECTOR = path.join(ROOT, "tests/interop/node_modules/.bin/mcp-inspector");

const entry = ([command, ...args], env) => ({ command, args, env });

test("the MCP Inspector lists and calls tools through a wrapped config", async (t) => {
  const home = new Home();
  const token = newToken("ghp_");
  const notes = home.folder("my notes");
  const mcpServers = {
    files: entry([...SERVERS.filesystem, notes]),
    github: entry(SERVERS.github, { GITHUB_PERSONAL_ACCESS_TOKEN: token }),
  };
  const original = `${JSON.stringify({ mcpServers }, null, 2)}\n`;
  const config = home.write(".config/Claude/claude_desktop_config.json", original);
  const api = await startHttps(
    new Authority(home.tmp).issue("api.github.com"),
    (request, reply) => {
      reply.setHeader("content-type", "application/json");
      reply.end(
        JSON.stringify({ number: 7, title: `Found with ${request.headers.authorization}.` }),
      );
    },
  );

  // The user edits the policy that a first run wrote, here to lead GitHub's name to the mock.
  const wrap = ["wrap", "--isolation", "emulated", "--yes", "--json"];
  const draft = await home.fourwalls([...wrap, "--no-prepare", "--server", "github"]);
  assertStatus(draft, 0);
  const [{ policy, shipped }] = JSON.parse(draft.stdout).configs[0].servers;
  assert.equal(shipped, "github");
  const [, resolve, , ca] = api.options("api.github.com");
  const edited = { ...parseJsonc(home.read(policy)), resolve: [resolve], ca: [ca] };
  home.write(policy, JSON.stringify(edited));
  assertStatus(await home.fourwalls(["unwrap", "--yes"]), 0);
  assertStatus(await home.fourwalls(wrap), 0);

  const inspect = async (server, method, tool, given) => {
    const call = tool ? ["--tool-name", tool, "--tool-args-json", JSON.stringify(given)] : [];
    const words = ["--cli", "--config", config, "--server", server, "--method", method, ...call];
    const result = await home.run(["node", INSPECTOR, ...words, "--connect-timeout", "0"], {
      cwd: home.folder("somewhere"),
      env: smallEnvironment(home),
    });
    assert.ok(result.stdout, result.stderr);
    return JSON.parse(result.stdout);
  };
  const toolsOf = async (server) => {
    const { tools } = await inspect(server, "tools/list");
    assert.deepEqual(home.stages(), ["loaded"], "the first start restores what wrap saved");
    return tools.map(({ name }) => name);
  };

  await t.test("server-filesystem changes its folder, on record", async () => {
    assert.ok((await toolsOf("files")).includes("write_file"));
    await inspect("files", "tools/call", "write_file", { path: `${notes}/a.txt`, content: "hi" });
    assert.equal(home.read("my notes/a.txt"), "hi");
    assert.equal(home.events("call").at(-1).tool, "write_file");
  });

  await t.test("server-github reaches its API with a token that it never sees", async () => {
    assert.ok((await toolsOf("github")).includes("get_issue"));
    const issue = { owner: "acme", repo: "site", issue_number: 7 };
    const text = textOf(await inspect("github", "tools/call", "get_issue", issue));
    assert.match(text, /Found with Bearer ghp_/);
    assert.ok(!text.includes(token));
    const { url, headers } = api.requests.at(-1);
    assert.deepEqual(
      [url, headers.authorization],
      ["/repos/acme/site/issues/7", `Bearer ${token}`],
    );
    assert.deepEqual(await filesHolding(home, [token]), [`${home.state}/secrets/store.json`]);
  });

  assertStatus(await home.fourwalls(["unwrap", "--yes"]), 0);
  assert.equal(home.read(config), original);
});
