// Against Debian's PostgreSQL on loopback, which wants the real password.
import assert from "node:assert/strict";
import fs from "node:fs";

import { assertStatus, track } from "../../e2e/harness.mjs";
import { startTcp } from "../../e2e/mocks.mjs";
import { newToken } from "../../e2e/traffic.mjs";

const VERSIONS = "/usr/lib/postgresql";

async function startDatabase(home, password) {
  const bin = `${VERSIONS}/${Math.max(...fs.readdirSync(VERSIONS))}/bin`;
  // initdb wants a user who has a name, and ours may have none.
  const initdb = ["unshare", "--map-user=65534", "--map-group=65534", `${bin}/initdb`, "--no-sync"];
  const login = ["-U", "app", "-A", "scram-sha-256", "--pwfile", home.write("password", password)];
  assertStatus(await home.run([...initdb, ...login, "database"]), 0);
  const spare = await startTcp();
  spare.stop();
  const listening = ["-h", "127.0.0.1", "-p", `${spare.port}`, "-k", ""];
  const server = home.spawn([`${bin}/postgres`, "-D", home.at("database"), ...listening]);
  // Unlike the harness's SIGKILL, this lets it end its children and free its shared memory.
  const kill = server.kill.bind(server);
  server.kill = () => kill("SIGQUIT");
  track(() => server.ended());
  await server.until("its start", () => server.stderr.includes("ready to accept connections"));
  return `localhost:${spare.port}`;
}

export default async ({ home }) => {
  const password = newToken("");
  const host = await startDatabase(home, password);
  return {
    secrets: { PGPASSWORD: password },
    options: ["--secret", `PGPASSWORD@${host}`],
    args: [`postgresql://app:{{PGPASSWORD}}@${host}/postgres`],
    everyTool: true,
    calls: [{ name: "query", arguments: { sql: "select 6*7 as n" }, text: /"n": 42/ }],
    after: async ({ client }) => assert.deepEqual((await client.listResources()).resources, []),
  };
};
