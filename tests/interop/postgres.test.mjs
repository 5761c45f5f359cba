// Logins to Debian's PostgreSQL, which the test starts on loopback.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { before, test } from "node:test";

import { documented } from "../e2e/documented.mjs";
import { Home, assertStatus, filesIn, textOf, track } from "../e2e/harness.mjs";
import { Authority, startTcp } from "../e2e/mocks.mjs";

const VERSIONS = "/usr/lib/postgresql";
const BIN = path.join(VERSIONS, String(Math.max(...fs.readdirSync(VERSIONS))), "bin");
const NAME = "db.example.com";

// SASLprep changes the numeral and the soft hyphen, and a URL could not hold the rest as it is.
const MARK = "c0rrect-h0rse-battery";
const PASSWORD = `\u2168\u00ad @/${MARK}`;
const ROLES = `
create role app login password '${PASSWORD}';
create role clear login password '${PASSWORD}';
create role other login password 'its-own-password';
set password_encryption = md5;
create role old login password '${PASSWORD}';
`;
const METHODS = `
host all old 127.0.0.1/32 md5
host all clear 127.0.0.1/32 password
host all all 127.0.0.1/32 scram-sha-256
`;

const host = new Home({ booted: false });
const authority = new Authority(host.folder("authority"));
const ports = {};

async function startServer(name, settings) {
  assertStatus(await host.run(["cp", "-a", "template", name]), 0);
  const spare = await startTcp();
  spare.stop();
  const all = { port: spare.port, listen_addresses: "127.0.0.1", unix_socket_directories: "" };
  const options = Object.entries({ ...all, fsync: "off", ...settings }).map(
    ([key, value]) => `--${key}=${value}`,
  );
  const server = host.spawn([`${BIN}/postgres`, "-D", host.at(name), ...options]);
  // Unlike the harness's SIGKILL, this lets it end its children and free its shared memory.
  const kill = server.kill.bind(server);
  server.kill = () => kill("SIGQUIT");
  track(() => server.ended());
  await server.until("its start", () => server.stderr.includes("ready to accept connections"));
  ports[name] = spare.port;
}

function withTls({ certFile, keyFile }) {
  fs.chmodSync(keyFile, 0o600);
  return { ssl: "on", ssl_cert_file: certFile, ssl_key_file: keyFile };
}

before(async () => {
  // initdb wants a user who has a name, and ours may have none.
  const named = ["unshare", "--map-user=65534", "--map-group=65534"];
  const initdb = [`${BIN}/initdb`, "--no-sync", "--encoding=UTF8", "--username=owner", "template"];
  assertStatus(await host.run([...named, ...initdb]), 0);
  const single = [`${BIN}/postgres`, "--single", "-D", host.at("template"), "--exit_on_error=on"];
  assertStatus(await host.run([...named, ...single, "postgres"], { input: ROLES }), 0);
  host.write("template/pg_hba.conf", METHODS);
  await startServer("tls", withTls(authority.issue([NAME, "localhost"])));
  await startServer("plain", {});
  await startServer("selfMade", withTls(authority.issueBad("localhost").untrusted));
});

function assertNoPasswordIn(home) {
  assert.ok(home.snapshots().length > 0);
  for (const file of [...filesIn(home.state), ...home.snapshots()])
    assert.ok(!fs.readFileSync(file).includes(MARK), `the password is in ${file}`);
}

test("server-postgres queries a database whose password it never has", async () => {
  const home = new Home();
  const where = `localhost:${ports.tls}`;
  const { args } = documented("server-postgres", { "localhost:5432": where });
  const client = await home.connect(args, { env: { PGPASSWORD: PASSWORD } });
  const sql = "select 6*7 as n, user, ssl from pg_stat_ssl where pid = pg_backend_pid()";
  const result = await client.callTool({ name: "query", arguments: { sql } });
  assert.deepEqual(JSON.parse(textOf(result)), [{ n: 42, user: "app", ssl: true }]);
  await client.close();

  const [{ host: name, port, secrets }] = home.events("net");
  assert.deepEqual([name, port, secrets], ["localhost", ports.tls, ["PGPASSWORD"]]);
  assertNoPasswordIn(home);
  // The search would have found it: what stands beside its placeholder is there.
  assert.ok(home.snapshots().some((file) => fs.readFileSync(file).includes(`@${where}/postgres`)));
});

test("psql logs in", async (t) => {
  const home = new Home();
  const local = (name) => `host=localhost port=${ports[name]}`;
  const verified = `sslmode=verify-full sslrootcert=$SSL_CERT_FILE`;
  const cases = [
    ["with TLS", `${local("tls")} user=app sslmode=require`, /^app\|t$/],
    ["without TLS, which we add", `${local("tls")} user=app sslmode=disable`, /^app\|t$/],
    [
      "as hosted databases ask, with a verified name and channel binding",
      `host=${NAME} user=app ${verified} channel_binding=require`,
      /^app\|t$/,
    ],
    ["to this machine's server that has no TLS", `${local("plain")} user=app`, /^app\|f$/],
    ["to one with a self-made certificate", `${local("selfMade")} user=app`, /^app\|t$/],
    ["not to a named host with such a one", "host=bad.example.com user=app", /fourwalls: .*certif/],
    ["by MD5", `${local("tls")} user=old`, /^old\|t$/],
    ["by cleartext", `${local("tls")} user=clear`, /^clear\|t$/],
    [
      "not with a wrong password",
      `${local("tls")} user=app password=wrong`,
      /password authentication failed for user "app"/,
    ],
    [
      "not as a user who has another password",
      `${local("tls")} user=other`,
      /password authentication failed for user "other"/,
    ],
    [
      "with a password of its own",
      `${local("tls")} user=other password=its-own-password`,
      /^other/,
    ],
    ["not to a missing database", `${local("tls")} user=app dbname=no`, /"no" does not exist/],
  ];
  const query = "select user, ssl from pg_stat_ssl where pid = pg_backend_pid()";
  const script = `
    ask() { ${BIN}/psql -XAtw "dbname=postgres $1" -c "$2" 2>&1; }
    ${cases.map(([, settings]) => `ask "${settings}" "${query}"; echo ---`).join("\n")}
    ${BIN}/psql -XAtw "dbname=postgres ${local("tls")} user=app" -c "select pg_sleep(200)" 2>&1 &
    until ask "${local("tls")} user=app" "select wait_event from pg_stat_activity" | grep -q PgSleep
    do kill -0 $! || break; done
    kill -INT $!; wait; echo ---; env`;

  const named = { [NAME]: ports.tls, "bad.example.com": ports.selfMade };
  const places = [
    ...Object.values(ports).map((port) => `localhost:${port}`),
    ...Object.keys(named),
  ];
  const grants = [
    ...places.flatMap((place) => ["--secret", `PGPASSWORD@${place}`]),
    ...Object.entries(named).flatMap(([name, port]) => ["--resolve", `${name}=127.0.0.1:${port}`]),
    ...["--ca", authority.file],
  ];
  const result = await home.shell(script, grants, { env: { PGPASSWORD: PASSWORD } });
  assertStatus(result, 0);
  const outputs = result.stdout.split("---\n").map((output) => output.trim());

  for (const [index, [title, , expected]] of cases.entries())
    await t.test(title, () => assert.match(outputs[index], expected));
  await t.test("and can cancel a query", () =>
    assert.match(outputs.at(-2), /canceling statement due to user request/),
  );
  await t.test("and never sees the password", () => {
    assert.match(outputs.at(-1), /^PGPASSWORD=./m);
    assert.ok(!(result.stdout + result.stderr).includes(MARK));
    assertNoPasswordIn(home);
  });
});
