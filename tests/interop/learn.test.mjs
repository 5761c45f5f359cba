// The real server-github runs with its whole host allowed, and then under what `learn` proposes.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Home, SERVERS, assertStatus, textOf } from "../e2e/harness.mjs";
import { Authority, startHttps } from "../e2e/mocks.mjs";

const HOST = "api.github.com";
const SECRET = "GITHUB_PERSONAL_ACCESS_TOKEN";
const TOKEN = `ghp_${"dummy0".repeat(6)}`;
const SITE = { owner: "acme", repo: "site" };
const CALLS = [
  ["get_issue", { ...SITE, issue_number: 7 }],
  ["get_file_contents", { ...SITE, path: "docs/read me.md", branch: "main" }],
  ["get_file_contents", { ...SITE, path: "README.md" }],
  ["add_issue_comment", { ...SITE, issue_number: 7, body: "Seen." }],
];
const PLANS = "/repos/acme/plans/contents/README.md";

const home = new Home();
const learn = (...args) => home.fourwalls(["learn", ...args]);

/** Answers every request with a file, which the tools for issues pass on unchecked. */
function answerAsGithub({ url, headers }, reply) {
  const links = { self: "", git: "", html: "" };
  const addresses = { url: "", html_url: "", git_url: "", download_url: "", _links: links };
  const content = Buffer.from(url).toString("base64");
  const file = { name: "f", path: "f", sha: "0", size: 1, type: "file", content, ...addresses };
  const status = headers.authorization === `Bearer ${TOKEN}` ? 200 : 401;
  reply.writeHead(status, { "content-type": "application/json" });
  reply.end(JSON.stringify(file));
}

async function callAll(client) {
  const texts = [];
  for (const [name, given] of CALLS) {
    const result = await client.callTool({ name, arguments: given });
    assert.ok(!result.isError, textOf(result));
    texts.push(textOf(result));
  }
  return texts;
}

test("a learned policy passes the same calls, and no request for another repository", async () => {
  const authority = new Authority(home.folder("authority"));
  const github = await startHttps(authority.issue(HOST), answerAsGithub);
  const sent = () => github.requests.splice(0).map(({ method, url }) => `${method} ${url}`);
  await home.prepare(SERVERS.github);
  const reach = ["--resolve", `${HOST}=127.0.0.1:${github.port}`, "--ca", authority.file];
  home.write("first/token.txt", TOKEN);
  const first = {
    command: SERVERS.github,
    env: { LEVEL: "debug" },
    secrets: { [SECRET]: { from: { command: ["cat", "token.txt"] }, hosts: [HOST] } },
    allow: [HOST],
  };
  const wide = ["run", ...reach, "--policy", home.write("first/wide.json", JSON.stringify(first))];
  // The server puts a path into its URL as it is, so this call for one repository reads another.
  const around = {
    name: "get_file_contents",
    arguments: { ...SITE, path: "../../plans/contents/README.md" },
  };

  let client = await home.connect(wide);
  const texts = await callAll(client);
  await client.close();
  const requests = sent();

  const file = home.at("learned.json");
  assertStatus(await learn("--output", file), 0);
  const { policy, findings, warnings } = JSON.parse((await learn("--json")).stdout);
  const repository = `https://${HOST}/repos/{owner}/{repo}`;
  const only = (rule) => ({ allow: [rule], secrets: [SECRET] });
  assert.deepEqual(policy.tools, {
    get_issue: only(`GET ${repository}/issues/{issue_number}`),
    get_file_contents: only(`GET ${repository}/contents/{path...}`),
    add_issue_comment: only(`POST ${repository}/issues/{issue_number}/comments`),
  });
  assert.deepEqual([policy.allow, policy.env, warnings], [undefined, ["LEVEL=debug"], []]);
  assert.deepEqual(
    findings.map(({ key, marks }) => `${key} ${marks.map(({ name }) => name)}`),
    ["env copied", "from copied"],
  );

  client = await home.connect(["run", "--policy", file]);
  assert.equal((await client.listTools()).tools.length, 3);
  assert.deepEqual(await callAll(client), texts);
  assert.deepEqual(sent(), requests);
  const refused = await client.callTool(around).catch(() => ({ isError: true }));
  assert.ok(refused.isError);
  assert.deepEqual(sent(), []);
  // The very same request passes once the call names that repository.
  const named = { owner: "acme", repo: "plans", path: "README.md" };
  await client.callTool({ name: "get_file_contents", arguments: named });
  assert.deepEqual(sent(), [`GET ${PLANS}`]);
  await client.close();
  assert.deepEqual(
    home.events("net").flatMap((net) => (net.path === PLANS ? [net.decision] : [])),
    ["deny", "allow"],
  );

  // Learning again opens nothing: the denied request is only a comment.
  const again = await learn("--server", home.events("start")[0].name);
  assert.match(again.stdout, /from 2 sessions/);
  assert.match(again.stdout, /\/\/ DENIED: .*\n *\/\/ "GET .*\/plans\/contents\/README.md",\n/);
  assert.deepEqual(JSON.parse((await learn("--all", "--json")).stdout).policy, policy);

  // Under the first policy, the call that was refused does reach the other repository.
  client = await home.connect(wide);
  await client.callTool(around);
  assert.deepEqual(sent(), [`GET ${PLANS}`]);
  await client.close();

  const text = home.read("learned.json");
  const twice = await learn("--output", file);
  assertStatus(twice, 2);
  assert.equal(home.read("learned.json"), text);

  const record = home.records().at(-1);
  fs.writeFileSync(record.file, record.lines.slice(0, -2).join("\n"));
  const cut = await learn();
  assertStatus(cut, 0);
  assert.match(cut.stdout, /WARNING: Calls may be missing/);
  fs.writeFileSync(record.file, `${record.lines.join("\n").replace("/plans/", "/other/")}\n`);
  const changed = await learn();
  assertStatus(changed, 1);
  assert.match(changed.stderr, /does not verify/);
  assert.match(changed.stdout, /WARNING: The record does not verify/);
  assert.doesNotMatch(changed.stdout, /token\.txt/);
});

test("a proposal takes the place of the policy that wrap wrote", async () => {
  const user = new Home();
  const authority = new Authority(user.folder("authority"));
  const github = await startHttps(authority.issue(HOST), answerAsGithub);
  await user.prepare(SERVERS.github);
  const [command, ...rest] = SERVERS.github;
  const bare = { command, args: rest, env: { [SECRET]: TOKEN, LEVEL: "debug" } };
  const config = user.write(".cursor/mcp.json", JSON.stringify({ mcpServers: { github: bare } }));
  const flags = ["--yes", "--no-prepare", "--store", "file", "--isolation", "emulated"];
  assertStatus(await user.fourwalls(["wrap", config, ...flags]), 0);
  const { args, env } = JSON.parse(user.read(config)).mcpServers.github;
  const file = args[args.indexOf("--policy") + 1];

  const reach = ["--resolve", `${HOST}=127.0.0.1:${github.port}`, "--ca", authority.file];
  let client = await user.connect(["run", ...reach, ...args.slice(1)], { env });
  const texts = await callAll(client);
  await client.close();

  const name = path.basename(file, ".json");
  assertStatus(await user.fourwalls(["learn", "--server", name, "--output", "new.json"]), 0);
  assert.doesNotMatch(user.read("new.json"), /TODO|WARNING|ghp_/);
  fs.renameSync(user.at("new.json"), file);
  client = await user.connect(args, { env });
  assert.equal((await client.listTools()).tools.length, 3);
  assert.deepEqual(await callAll(client), texts);
  await client.close();
});
