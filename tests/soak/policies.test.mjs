// Each shipped policy with its real server, in a guest, against a mock of its API. For only some:
//
//   scripts/e2e --test-name-pattern='^policy (github|slack)$' tests/soak/policies.test.mjs
//
// policies/NAME.mjs exports a trial of the policy NAME, or a function of {home} that gives one.
// Every field may be left out.
//
//   secrets    {NAME: dummy value}, which fourwalls gets as variables
//   env        Further variables for fourwalls
//   options    Words that a user would add to --policy NAME
//   args       Words after the policy's command; or `command`, in place of it
//   hosts      The names that lead to the mock
//   reply      What the mock answers: a value for JSON, or `(request, response) => value`.
//              A function that returns nothing must end the response itself.
//   startup    The requests that arrive before the first call
//   telemetry  Hosts that the policy must deny. They lead to the mock too, and must not reach it.
//   hidden     Tools of the server that must be neither listed nor callable
//   everyTool  Whether `calls` must cover all that is listed
//   calls      In order, each with:
//     name, arguments
//     reply      In place of the trial's
//     requests   Exactly what arrives, in order: "METHOD host/path" with a real secret in it, or
//                {request, secret: false, check(seen)}. A query counts only if it is written.
//                A RegExp matches "METHOD host/path?query".
//     blocked    Requests, written likewise, that the server makes and fourwalls denies
//     text       A RegExp for the answer
//     fails      Whether the call ends in an error
//   after      `async ({home, client, mock, restart})`, for further checks
//
// Any other denial fails the trial. All trials share one home, and so its packages and booted kernel.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { Home, assertStatus, textOf } from "../e2e/harness.mjs";
import { Authority, startHttps } from "../e2e/mocks.mjs";

const TRIALS = new URL("policies/", import.meta.url);
const UNKNOWN_TOOL = -32602;

let sharedHome;

const lineOf = ({ method, headers, url }) => `${method} ${headers.host}${url}`;
const lineOfEvent = ({ method, host, path, query }) =>
  `${method ?? "CONNECT"} ${host}${path ?? ""}${query ? `?${query}` : ""}`;

function matches(line, wanted) {
  if (wanted instanceof RegExp) return wanted.test(line);
  return wanted === (wanted.includes("?") ? line : line.split("?")[0]);
}

function holdsSecret({ url, headers, body }, secrets) {
  const basic = headers.authorization?.match(/^Basic (.*)/)?.[1] ?? "";
  const all = [url, ...Object.values(headers), body, Buffer.from(basic, "base64")].join("\n");
  return Object.values(secrets).some((value) => all.includes(value));
}

function assertArrived(arrived, expected = [], secrets = {}) {
  const shown = `these arrived:\n${arrived.map(lineOf).join("\n")}`;
  assert.equal(arrived.length, expected.length, shown);
  for (const [index, item] of expected.entries()) {
    const { request = item, secret = Object.keys(secrets).length > 0, check } = item;
    assert.ok(matches(lineOf(arrived[index]), request), `no ${request}; ${shown}`);
    assert.equal(holdsSecret(arrived[index], secrets), secret, `the secret in ${request}`);
    check?.(arrived[index]);
  }
}

/** The mock answers with its own `reply`, which each call sets. */
async function startMock(home, hosts, reply) {
  const certificate = new Authority(home.tmp).issue(["unused.example.com", ...hosts]);
  const mock = await startHttps(certificate, (request, response) => {
    const value = typeof mock.reply === "function" ? mock.reply(request, response) : mock.reply;
    if (value === undefined || value === response) return;
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify(value));
  });
  return Object.assign(mock, { reply });
}

async function checkTools(client, policy, { hidden = [], everyTool, calls = [] }) {
  const listed = (await client.listTools()).tools.map(({ name }) => name);
  const missing = Object.keys(policy.tools ?? {}).filter((n) => n !== "*" && !listed.includes(n));
  assert.deepEqual(missing, [], "the policy names tools that the server lacks");
  const uncalled = listed.filter((tool) => !calls.some(({ name }) => name === tool));
  if (everyTool) assert.deepEqual(uncalled, [], "tools that the trial does not call");
  for (const name of hidden) {
    assert.ok(!listed.includes(name), `${name} is listed`);
    await assert.rejects(client.callTool({ name, arguments: {} }), { code: UNKNOWN_TOOL });
  }
}

async function checkCall(client, mock, trial, call) {
  mock.reply = call.reply ?? trial.reply ?? {};
  const before = mock.requests.length;
  const result = await client
    .callTool({ name: call.name, arguments: call.arguments ?? {} })
    .catch((error) => ({ isError: true, content: [{ text: error.message }] }));
  const text = textOf(result);
  assert.equal(result.isError ?? false, call.fails ?? false, text);
  if (call.text) assert.match(text, call.text);
  assertArrived(mock.requests.slice(before), call.requests, trial.secrets);
  for (const value of Object.values(trial.secrets ?? {})) assert.ok(!text.includes(value), text);
}

function checkDenials(events, policy, { telemetry = [], calls = [] }) {
  for (const host of telemetry) {
    const covers = (rule) => rule === host || (rule[0] === "*" && host.endsWith(rule.slice(1)));
    assert.ok(policy.deny?.some(covers), `the policy does not deny ${host}`);
  }
  const denied = events
    .filter(({ event, decision }) => event === "net" && decision === "deny")
    .filter(({ host }) => !telemetry.includes(host))
    .map(lineOfEvent);
  const blocked = calls.flatMap((call) => call.blocked ?? []);
  const unexpected = denied.filter((line) => !blocked.some((one) => matches(line, one)));
  assert.deepEqual(unexpected, [], "denied, and not on purpose");
  const unseen = blocked.filter((one) => !denied.some((line) => matches(line, one)));
  assert.deepEqual(unseen, [], "not denied");
}

async function runTrial(t, home, name, trial) {
  const shown = await home.fourwalls(["policies", name, "--json"]);
  assertStatus(shown, 0);
  const { policy } = JSON.parse(shown.stdout);
  const hosts = [...(trial.hosts ?? []), ...(trial.telemetry ?? [])];
  const mock = await startMock(home, hosts, trial.reply ?? {});
  const command = trial.command ?? (trial.args && [...policy.command, ...trial.args]);
  const words = [
    ...["run", "--policy", name, ...(trial.options ?? []), ...mock.options(...hosts)],
    ...(command ? ["--", ...command] : []),
  ];
  const earlier = home.records().length;
  const connect = () => home.connect(words, { env: { ...trial.env, ...trial.secrets } });
  let client = await connect();
  const restart = async () => {
    await client.close();
    return (client = await connect());
  };
  try {
    await checkTools(client, policy, trial);
    assertArrived(mock.requests, trial.startup, trial.secrets);
    for (const call of trial.calls ?? [])
      await checkCall(client, mock, trial, call).catch((error) => {
        throw new Error(`${call.name}: ${error.message}`, { cause: error });
      });
    await trial.after?.({ home, client, mock, restart });
  } catch (error) {
    t.diagnostic(client.stderr);
    throw error;
  } finally {
    await client.close();
  }
  const records = home.records().slice(earlier);
  const events = records.flatMap((record) => record.events);
  checkDenials(events, policy, trial);
  assert.ok(mock.requests.every(({ headers }) => !trial.telemetry?.includes(headers.host)));
  const lost = events.filter(({ event }) => event === "loss");
  assert.deepEqual(lost, [], "data that the policy does not keep");
}

for (const file of fs.readdirSync(TRIALS).sort()) {
  const name = file.replace(/\.mjs$/, "");
  test(`policy ${name}`, async (t) => {
    const home = (sharedHome ??= new Home());
    const { default: trial } = await import(new URL(file, TRIALS));
    await runTrial(t, home, name, typeof trial === "function" ? await trial({ home }) : trial);
  });
}
