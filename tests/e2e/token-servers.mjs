// A real server that holds only a placeholder, against a mock of its API that wants the token.
import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";

import { Home, textOf } from "./harness.mjs";
import { Authority, startHttps } from "./mocks.mjs";
import { assertSecretIsInNoFile, assertSecretIsOnlyInTheBroker } from "./search.mjs";
import { newToken } from "./traffic.mjs";

/**
 * The server is `command`. Its `options` grant the token in `variable`, which starts with `prefix`.
 * `call` must make a request for `url` at `host`, and show the `text` that the mock puts into
 * `reply(text)`. Any `check(request, placeholder)` sees what the mock received.
 */
export async function proveTokenServer(t, server) {
  const { command, options, variable, prefix, host, call, url, reply, check } = server;
  const home = new Home();
  let token = newToken(prefix);
  // It says the token back, as an API's error messages may.
  const api = await startHttps(new Authority(home.tmp).issue(host), ({ headers }, response) => {
    const status = headers.authorization === `Bearer ${token}` ? 200 : 401;
    response.writeHead(status, { "content-type": "application/json", "content-encoding": "gzip" });
    response.end(gzipSync(JSON.stringify(reply(`Found with ${headers.authorization}.`))));
  });
  const plain = newToken("plain-");
  const words = [
    ...["run", "--env", `PLAIN=${plain}`],
    ...[...api.options(host), ...options, "--", ...command],
  ];

  /** Starts a session and makes the call: {client, values}. */
  const useServer = async () => {
    const client = await home.connect(words, { env: { [variable]: token } });
    await client.listTools();
    const text = textOf(await client.callTool(call));
    const placeholder = text.match(/Found with Bearer ([\w-]+)\./)?.[1] ?? assert.fail(text);
    const request = api.requests.at(-1);
    assert.equal(request.headers.authorization, `Bearer ${token}`);
    assert.match(request.url, url);
    assert.notEqual(placeholder, token);
    assert.ok(placeholder.startsWith(prefix) && placeholder.length === token.length, placeholder);
    check?.(request, placeholder);
    assert.deepEqual(home.events("net").at(-1).secrets, [variable]);
    return { client, values: { secret: token, placeholder, plain } };
  };

  const first = await useServer();
  await t.test("the secret is in no memory of the guest's, no file and no argument", async () => {
    assertSecretIsOnlyInTheBroker(home, first.client.pid, first.values);
    assert.ok(!first.client.stderr.includes(token));
  });
  await first.client.close();

  await t.test("a rotated token starts from the saved machine", async () => {
    const snapshots = home.snapshots();
    token = newToken(prefix);
    const { client, values } = await useServer();
    await client.close();
    assert.deepEqual(home.stages(), ["greeted"]);
    assert.deepEqual(home.snapshots(), snapshots);
    assert.equal(values.placeholder, first.values.placeholder);
    assertSecretIsInNoFile(home, values);
  });
}
