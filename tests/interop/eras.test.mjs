// SDK 2 as both client and server, in each era, inside and bare.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import * as harness from "../e2e/harness.mjs";

const { FOURWALLS, Home, PATIENCE_MS, ROOT, bare, emulated, textOf, track, waitFor } = harness;
const FOLDER = path.join(ROOT, "tests/interop");
const SERVER = ["node", path.join(FOLDER, "server.mjs")];
const PATIENT = { timeout: PATIENCE_MS };

async function connect(home, [command, ...args], mode) {
  const client = new Client(
    { name: "fourwalls-interop", version: "1.0.0" },
    {
      capabilities: { elicitation: { form: {} } },
      versionNegotiation: { mode, probe: { timeoutMs: PATIENCE_MS } },
    },
  );
  client.setRequestHandler("elicitation/create", () => ({
    action: "accept",
    content: { name: "Ada" },
  }));
  track(() => client.close());
  const transport = new StdioClientTransport({ command, args, env: home.env, cwd: home.path });
  await client.connect(transport, PATIENT);
  return client;
}

for (const [mode, era] of [
  ["legacy", "legacy"],
  ["auto", "modern"],
]) {
  test(`a client that negotiates in mode ${mode} gets the ${era} era`, async (t) => {
    const home = new Home();
    const sandboxed = [FOURWALLS, ...emulated(["run", "--read", FOLDER, "--", ...SERVER])];
    const inside = await connect(home, sandboxed, mode);
    const outside = await connect(home, bare(SERVER), mode);
    const call = (client, name, args = {}, options = {}) =>
      client.callTool({ name, arguments: args }, { ...PATIENT, ...options });

    await t.test("the version and the tools are the same as outside", async () => {
      assert.equal(inside.getProtocolEra(), era);
      assert.equal(inside.getNegotiatedProtocolVersion(), outside.getNegotiatedProtocolVersion());
      assert.deepEqual(await inside.listTools({}, PATIENT), await outside.listTools());
    });

    await t.test("concurrent calls each get their own answer", async () => {
      const texts = Array.from({ length: 20 }, (_, i) => `call ${i} \u{1f9f1}`);
      const results = await Promise.all(texts.map((text) => call(inside, "echo", { text })));
      assert.deepEqual(results.map(textOf), texts);
    });

    await t.test("a call that needs the user's input completes", async () => {
      const result = await call(inside, "greet");
      assert.equal(textOf(result), "hello Ada");
      assert.deepEqual(result, await call(outside, "greet"));
    });

    await t.test("progress reaches the client, and its cancellation the server", async () => {
      const abort = new AbortController();
      const options = { signal: abort.signal, onprogress: () => abort.abort("seen enough") };
      await assert.rejects(call(inside, "wait", {}, options), /seen enough/);
      await waitFor("the count", async () => textOf(await call(inside, "cancelled")) === "1");
    });

    await t.test("the calls are on record", async () => {
      await inside.close();
      const tools = new Set(home.events("call").flatMap(({ tool }) => tool ?? []));
      assert.deepEqual([...tools], ["echo", "greet", "wait", "cancelled"]);
    });
  });
}
