// More real servers with tokens, each with a mock in place of its API.
import assert from "node:assert/strict";
import { test } from "node:test";

import { documented } from "../e2e/documented.mjs";
import { proveTokenServer } from "../e2e/token-servers.mjs";

test("server-slack works with a token that it never sees", (t) =>
  proveTokenServer(t, {
    ...documented("server-slack"),
    variable: "SLACK_BOT_TOKEN",
    prefix: "xoxb-",
    host: "slack.com",
    call: { name: "slack_list_channels", arguments: {} },
    url: /^\/api\/conversations\.list\?.*team_id=T0123/,
    reply: (name) => ({ ok: true, channels: [{ id: "C1", name }] }),
  }));

test("tavily-mcp works with a token that it never sees", (t) =>
  proveTokenServer(t, {
    ...documented("tavily-mcp"),
    variable: "TAVILY_API_KEY",
    prefix: "tvly-",
    host: "api.tavily.com",
    call: { name: "tavily_search", arguments: { query: "x" } },
    url: /^\/search$/,
    reply: (answer) => ({ answer, results: [] }),
    // It sends the key in the body too, where nothing is swapped unless the policy says so.
    check: ({ body }, placeholder) => assert.equal(JSON.parse(body).api_key, placeholder),
  }));
