// The README's example, with a mock in GitHub's place.
import { test } from "node:test";

import { documented } from "./documented.mjs";
import { proveTokenServer } from "./token-servers.mjs";

test("server-github works with a token that it never sees", (t) =>
  proveTokenServer(t, {
    ...documented("server-github"),
    variable: "GITHUB_PERSONAL_ACCESS_TOKEN",
    prefix: "ghp_",
    host: "api.github.com",
    call: { name: "get_issue", arguments: { owner: "acme", repo: "site", issue_number: 7 } },
    url: /^\/repos\/acme\/site\/issues\/7$/,
    reply: (title) => ({ number: 7, title }),
  }));
