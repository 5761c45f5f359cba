// A remote MCP server with its OAuth issuer, and a user whose browser only notes where it is sent.
import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import http from "node:http";

import { Home } from "./harness.mjs";
import { startHttp, startHttps } from "./mocks.mjs";

const DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code";

function sendJson(reply, status, body, headers = {}) {
  reply.writeHead(status, { "Content-Type": "application/json", ...headers });
  reply.end(JSON.stringify(body));
}

/** Refresh tokens are good once. `metadata` overrides what it publishes. */
export class Issuer {
  metadata = {};
  /** Each access token that is still good, and its scope. */
  tokens = new Map();
  refreshTokens = new Map();
  /** Every code, token and secret that it has made. */
  made = [];
  /** The form of each request to the token endpoint. */
  grants = [];
  /** Awaited before each of those is answered. It may return a status to fail with, or "hang up". */
  beforeGrant = () => {};
  /** Overrides members of its answers there. */
  granted = {};
  deviceIsApproved = false;
  devicePage;
  /** The error with which it refuses to start a device login. */
  deviceError;
  /** If set, it registers a client for no other grant type than these. */
  registers;
  #codes = new Map();

  /** On loopback, or with `{host, certificate, address}` on port 443. */
  static async start({ host, certificate, address } = {}) {
    const issuer = new Issuer();
    const answer = (request, reply) => issuer.#answer(request, reply);
    issuer.mock = await (host
      ? startHttps(certificate, answer, { address, port: 443 })
      : startHttp(answer));
    issuer.url = host ? `https://${host}` : `http://127.0.0.1:${issuer.mock.port}`;
    issuer.allow = ["--allow", new URL(issuer.url).host];
    return issuer;
  }

  #make(kind) {
    this.made.push(`${kind}-${randomUUID()}`);
    return this.made.at(-1);
  }

  /** The user agrees on that page. Returns the address that their browser is then sent to. */
  consent(page) {
    const asked = Object.fromEntries(new URL(page).searchParams);
    assert.equal(asked.code_challenge_method, "S256");
    const code = this.#make("code");
    this.#codes.set(code, asked);
    const query = new URLSearchParams({ code, state: asked.state, iss: this.url });
    return `${asked.redirect_uri}?${query}`;
  }

  /** Returns the scope, or an object with an error. */
  #judge(form) {
    const invalid = { error: "invalid_grant", error_description: `not ${form.refresh_token}` };
    if (form.grant_type === "client_credentials") return form.scope ?? "";
    if (form.grant_type === DEVICE_GRANT)
      return this.deviceIsApproved ? "" : { error: "authorization_pending" };
    if (form.grant_type === "refresh_token") {
      const scope = this.refreshTokens.get(form.refresh_token);
      return this.refreshTokens.delete(form.refresh_token) ? scope : invalid;
    }
    const asked = this.#codes.get(form.code);
    const proof = createHash("sha256").update(form.code_verifier).digest("base64url");
    const fits = asked?.code_challenge === proof && asked.redirect_uri === form.redirect_uri;
    return this.#codes.delete(form.code) && fits ? (asked.scope ?? "") : invalid;
  }

  async #grant(form, reply) {
    this.grants.push(form);
    const status = await this.beforeGrant(form);
    if (status === "hang up") return reply.socket.destroy();
    const scope = status ? {} : this.#judge(form);
    if (typeof scope !== "string") return sendJson(reply, status || 400, scope);
    const [access_token, refresh_token] = [this.#make("access"), this.#make("refresh")];
    this.tokens.set(access_token, scope);
    this.refreshTokens.set(refresh_token, scope);
    return sendJson(reply, 200, {
      access_token,
      refresh_token,
      token_type: "Bearer",
      ...this.granted,
    });
  }

  #register({ grant_types }, reply) {
    if (this.registers && grant_types.some((type) => !this.registers.includes(type)))
      return sendJson(reply, 400, { error: "invalid_client_metadata" });
    return sendJson(reply, 201, { client_id: "dynamic", client_secret: this.#make("secret") });
  }

  #answer(request, reply) {
    const form = Object.fromEntries(new URLSearchParams(request.body.toString()));
    switch (request.url) {
      case "/.well-known/oauth-authorization-server":
        return sendJson(reply, 200, {
          issuer: this.url,
          authorization_endpoint: `${this.url}/authorize`,
          token_endpoint: `${this.url}/token`,
          registration_endpoint: `${this.url}/register`,
          revocation_endpoint: `${this.url}/revoke`,
          code_challenge_methods_supported: ["S256"],
          token_endpoint_auth_methods_supported: ["client_secret_post"],
          ...this.metadata,
        });
      case "/register":
        return this.#register(JSON.parse(request.body), reply);
      case "/token":
        return this.#grant(form, reply);
      case "/device":
        if (this.deviceError) return sendJson(reply, 400, { error: this.deviceError });
        return sendJson(reply, 200, {
          device_code: this.#make("device"),
          user_code: "WXYZ-1234",
          verification_uri: this.devicePage ?? `${this.url}/activate`,
          interval: 1,
        });
      case "/revoke":
        this.tokens.delete(form.token);
        this.refreshTokens.delete(form.token);
        return sendJson(reply, 200, {});
      default:
        return sendJson(reply, 404, {});
    }
  }
}

/**
 * Its tool `need` answers "ok" to a token that has the scope in its argument `scope`, if any. A
 * handshake gets `server.session` as its id, if that is set.
 */
export async function startGuarded(issuer) {
  const server = { issuer };
  server.mock = await startHttp((request, reply) => {
    if (request.url.startsWith("/.well-known/oauth-protected-resource/mcp")) {
      const authorization_servers = [server.issuerUrl ?? server.issuer.url];
      return sendJson(reply, 200, { resource: server.url, authorization_servers });
    }
    if (request.method !== "POST") return sendJson(reply, 405, {});
    const challenge = (status, text) => sendJson(reply, status, {}, { "WWW-Authenticate": text });
    const scope = server.issuer.tokens.get(request.headers.authorization?.slice("Bearer ".length));
    if (scope === undefined) return challenge(401, server.challenge ?? 'Bearer scope="read"');
    const { id, method, params } = JSON.parse(request.body);
    const needed = params?.arguments?.scope;
    if (needed && !scope.split(" ").includes(needed))
      return challenge(403, `Bearer error="insufficient_scope", scope="${needed}"`);
    if (id === undefined) return reply.writeHead(202).end();
    const result = {
      initialize: {
        protocolVersion: params?.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: "guarded", version: "1" },
      },
      "tools/list": { tools: [{ name: "need", inputSchema: { type: "object" } }] },
      "tools/call": { content: [{ type: "text", text: "ok" }] },
    }[method];
    const error = { code: -32601, message: "unknown method" };
    if (server.session && method === "initialize")
      reply.setHeader("Mcp-Session-Id", server.session);
    return sendJson(reply, 200, { jsonrpc: "2.0", id, ...(result ? { result } : { error }) });
  });
  server.url = `http://127.0.0.1:${server.mock.port}/mcp`;
  return server;
}

/** Returns the status. */
export function visit(address) {
  return new Promise((resolve, reject) => {
    const request = http.get(address, { agent: false }, (reply) =>
      resolve(reply.resume().statusCode),
    );
    request.on("error", reject);
  });
}

export class User extends Home {
  #taken = 0;

  constructor() {
    super({ booted: false });
    const script = '#!/bin/sh\nenv >~/browser.env\necho "$#" "$@" >>~/opened\n';
    this.env.BROWSER = this.write("browser", script, 0o755);
  }

  /** What the browser was started with. It was one argument each time. */
  pages() {
    const lines = this.has("opened") ? this.read("opened").split("\n").slice(0, -1) : [];
    return lines.map((line) => /^1 (\S+)$/.exec(line)[1]);
  }

  async nextPage(program) {
    const page = await program.until("the browser", () => this.pages()[this.#taken]);
    this.#taken++;
    return page;
  }

  /** Agrees on the next page that `program` opens, and returns that page. */
  async agree(program, issuer) {
    const page = await this.nextPage(program);
    assert.equal(await visit(issuer.consent(page)), 200);
    return page;
  }

  /** Runs fourwalls to its end, agreeing once on the way. */
  async loggingIn(args, issuer, options) {
    const program = this.start(args, options);
    await this.agree(program, issuer);
    return program.ended();
  }
}
