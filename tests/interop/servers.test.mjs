// Real servers, driven by the official client, answer the same inside as outside.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { documented } from "../e2e/documented.mjs";
import { Home, SERVERS, assertStatus, textOf } from "../e2e/harness.mjs";

const call = (name, args) => (client) => client.callTool({ name, arguments: args });
const listTools = (client) => client.listTools();
const handshake = (client) => [
  client.getServerVersion(),
  client.getServerCapabilities(),
  client.getInstructions(),
];

/**
 * Takes the steps, in order, against a bare server and then against a sandboxed one, calling
 * `reset` before each. A step is [name, ask, a pattern that its answer must show], so that two
 * equal failures do not pass. Returns the sandboxed client.
 */
async function compare(t, home, { command, grants = [], options, steps, reset }) {
  await home.prepare(command.slice(0, 3));
  reset?.();
  const outside = await home.connectBare(command, options);
  const expected = [];
  for (const [, ask] of steps) expected.push(await ask(outside));
  await outside.close();

  reset?.();
  const inside = await home.connect(["run", ...grants, "--", ...command], options);
  for (const [name, ask, pattern] of steps) {
    await t.test(name, async () => {
      const wanted = expected.shift();
      const answer = await ask(inside);
      assert.deepEqual(answer, wanted);
      assert.match(JSON.stringify(answer), pattern);
    });
  }
  return inside;
}

test("server-everything answers the same inside", async (t) => {
  const home = new Home();
  const project = home.folder("project");
  const roots = [{ uri: pathToFileURL(project).href, name: "project" }];
  const firstResource = async (client) =>
    client.readResource({ uri: (await client.listResources()).resources[0].uri });
  const completion = {
    ref: { type: "ref/prompt", name: "completable-prompt" },
    argument: { name: "department", value: "E" },
  };

  const line = documented("server-everything");
  const client = await compare(t, home, {
    command: line.command,
    grants: [...line.options, "--read", project, "--env", "GRANTED=yes"],
    options: {
      env: { NOT_GRANTED: "host-only" },
      capabilities: { roots: {} },
      setup: (fresh) => fresh.setRequestHandler(ListRootsRequestSchema, () => ({ roots })),
    },
    steps: [
      ["handshake", handshake, /everything/],
      ["text", call("echo", { message: "h\u00e9 \u{1f9f1}\n" }), /Echo: h\u00e9/],
      ["numbers", call("get-sum", { a: 0.1, b: 1e21 }), /1e\+21/],
      ["an image", call("get-tiny-image", {}), /image\/png/],
      ["structured content", call("get-structured-content", { location: "Chicago" }), /humidity/],
      ["bad arguments", call("get-sum", { a: "one" }), /"isError":true/],
      ["the client's roots", call("get-roots-list", {}), /project/],
      ["tools", listTools, /get-roots-list/],
      ["prompts", (peer) => peer.listPrompts(), /simple-prompt/],
      ["a prompt", (peer) => peer.getPrompt({ name: "simple-prompt" }), /messages/],
      ["a resource", firstResource, /contents/],
      ["completion", (peer) => peer.complete(completion), /Engineering/],
    ],
  });

  await t.test("but it has only the variables that it was granted", async () => {
    const env = JSON.parse(textOf(await call("get-env", {})(client)));
    assert.equal(env.GRANTED, "yes");
    assert.equal(env.NOT_GRANTED, undefined);
  });
  await client.close();
});

test("server-filesystem answers the same inside", async (t) => {
  const home = new Home();
  const at = (name) => home.at("documents/shared", name);
  const diary = home.write("documents/private/diary.txt", "dear diary");
  const edits = [{ oldText: "two", newText: "three" }];

  const client = await compare(t, home, {
    // The server is told of more than it is granted.
    command: documented("server-filesystem", { "~/project": home.at("documents") }).command,
    grants: documented("server-filesystem", { "~/project": at(".") }).options,
    reset() {
      fs.rmSync(at("."), { recursive: true, force: true });
      home.write(at("a.txt"), "alpha \u00e4\n");
      home.write(at("dot.png"), Buffer.from([0x89, 0, 0xff, 0x0a]));
    },
    steps: [
      ["handshake", handshake, /filesystem/],
      ["tools", listTools, /read_text_file/],
      ["reading", call("read_text_file", { path: at("a.txt") }), /alpha \u00e4/],
      ["reading bytes", call("read_media_file", { path: at("dot.png") }), /iQD\/Cg==/],
      ["a missing file", call("read_text_file", { path: at("none") }), /ENOENT/],
      ["making a folder", call("create_directory", { path: at("new") }), /Successfully/],
      ["writing", call("write_file", { path: at("b.txt"), content: "one" }), /Successfully/],
      ["replacing", call("write_file", { path: at("b.txt"), content: "two" }), /Successfully/],
      ["editing", call("edit_file", { path: at("b.txt"), edits }), /\+three/],
      ["moving", call("move_file", { source: at("b.txt"), destination: at("new/c") }), /Success/],
      ["listing", call("directory_tree", { path: at(".") }), /dot\.png/],
      ["searching", call("search_files", { path: at("."), pattern: "**/c" }), /new\/c/],
    ],
  });

  await t.test("what it wrote is on the host, and the user's own", () => {
    assert.equal(home.read(at("new/c")), "three");
    assert.equal(fs.statSync(at("new/c")).uid, process.getuid());
  });

  await t.test("but it cannot read what only its own arguments allow", async () => {
    const read = call("read_text_file", { path: diary });
    const outside = await home.connectBare([...SERVERS.filesystem, home.at("documents")]);
    assert.equal(textOf(await read(outside)), "dear diary");
    const result = await read(client);
    assert.equal(result.isError, true);
    assert.doesNotMatch(textOf(result), /dear diary/);
  });
  await client.close();
});

test("server-memory answers the same inside", async (t) => {
  const home = new Home();
  const folder = home.at("memory");
  const file = home.at("memory/graph.jsonl");
  const { command, options: grants } = documented("server-memory", { "/data": folder });
  const options = { env: { MEMORY_FILE_PATH: file } };
  const entities = ["Ada", "Charles"].map((name) => ({
    name,
    entityType: "person",
    observations: [`${name} counts`],
  }));
  const relations = [{ from: "Ada", to: "Charles", relationType: "writes to" }];

  const client = await compare(t, home, {
    command,
    grants,
    options,
    reset() {
      home.folder(folder);
      fs.rmSync(file, { force: true });
    },
    steps: [
      ["handshake", handshake, /memory/],
      ["tools", listTools, /create_entities/],
      ["an empty graph", call("read_graph", {}), /"entities":\[\]/],
      ["entities", call("create_entities", { entities }), /Ada counts/],
      ["relations", call("create_relations", { relations }), /writes to/],
      ["searching", call("search_nodes", { query: "Charles" }), /Charles counts/],
      ["the graph", call("read_graph", {}), /writes to/],
    ],
  });
  await client.close();

  const readGraph = async (...args) => {
    const result = await home.fourwalls(["call", "read_graph", ...args, "--", ...command], options);
    assertStatus(result, 0);
    return JSON.parse(result.stdout);
  };

  await t.test("its graph lasts between sessions with --keep", async () => {
    assert.deepEqual(await readGraph(...grants), { entities, relations });
    assert.equal(home.has(file), false, "a kept folder is not the host's folder of that name");
  });

  await t.test("a session without --keep has none of it", async () => {
    assert.deepEqual(await readGraph("--env", "MEMORY_FILE_PATH"), { entities: [], relations: [] });
  });
});

test("mcp-server-commands answers the same inside", async (t) => {
  const home = new Home();
  const project = home.folder("project");
  const run = (command) => call("run_command", { command });
  home.write("project/words.txt", "pear\napple\npear\n");

  const line = documented("mcp-server-commands", { "~/project": project });
  const client = await compare(t, home, {
    command: line.command,
    grants: line.options,
    options: { cwd: project },
    steps: [
      ["handshake", handshake, /commands/],
      ["tools", listTools, /run_command/],
      ["a shell", run("echo $((6*7))"), /42/],
      ["its working folder", run("pwd"), /project/],
      ["a pipeline", run("sort words.txt | uniq -c"), /2 pear/],
      ["a failure", run("echo oops >&2; exit 3"), /oops.*"isError":true/],
      ["the user's own Node", run("node --version"), /v\d+\./],
    ],
  });
  await client.close();
});
