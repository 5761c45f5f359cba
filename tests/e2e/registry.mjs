// A small npm registry and an HTTP proxy on loopback, for tests of packages.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";

import { tarGz } from "./archives.mjs";
import { track } from "./programs.mjs";

/** Starts `server` on a free port, and returns that and a function that stops it. */
async function listen(server) {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket));
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const stop = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  track(stop);
  return { port: server.address().port, stop };
}

/** Makes a certificate for `host` that is its own authority: {file, cert, key}. */
export function makeCertificate(folder, host) {
  const [file, keyFile] = [`${folder}/ca.pem`, `${folder}/key.pem`];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(" ");
  const names = ["-subj", `/CN=${host}`, "-addext", `subjectAltName=DNS:${host}`];
  execFileSync("openssl", [...request, ...names, "-out", file, "-keyout", keyFile], {
    stdio: "ignore",
  });
  return { file, cert: fs.readFileSync(file), key: fs.readFileSync(keyFile) };
}

/** The entries of a package's archive, as archives.mjs takes them. */
export function packageEntries(manifest, files = {}) {
  const all = Object.entries({ "package.json": JSON.stringify(manifest), ...files });
  return all.map(([name, content]) => ({ name: `package/${name}`, content }));
}

export class Registry {
  /** The path of every request so far. */
  requests = [];
  /** Requests whose path ends in this get no answer. */
  stall;
  /** Requests whose path ends in this get status 503. */
  outage;
  /** Where archives are said to be, if not here. */
  archiveBase;
  url = "";
  port = 0;
  stop = () => {};
  #packages = new Map();
  #archives = new Map();

  /** Options: `tls` from makeCertificate(), the `host` in its address, and an `authorization`. */
  static async start(options = {}) {
    const registry = new Registry();
    const answer = (request, reply) => registry.#answer(request, reply, options.authorization);
    const server = options.tls
      ? https.createServer(options.tls, answer)
      : http.createServer(answer);
    Object.assign(registry, await listen(server));
    const scheme = options.tls ? "https" : "http";
    registry.url = `${scheme}://${options.host ?? "127.0.0.1"}:${registry.port}/`;
    return registry;
  }

  /**
   * Adds or replaces a version, and makes it the latest. Options: another `tag` to give it, the
   * `time` of its release, and an `archive` in place of the one made from `files`.
   */
  publish(manifest, files = {}, { tag = "latest", time, archive } = {}) {
    archive ??= tarGz(packageEntries(manifest, files));
    const path = `${manifest.name}/-/${manifest.version}.tgz`;
    this.#archives.set(path, archive);
    const integrity = `sha512-${createHash("sha512").update(archive).digest("base64")}`;
    const tarball = (this.archiveBase ?? this.url) + path;
    const { name, version } = manifest;
    const document = this.#packages.get(name) ?? { name, "dist-tags": {}, versions: {}, time: {} };
    document.versions[version] = { ...manifest, dist: { integrity, tarball } };
    document["dist-tags"][tag] = version;
    document.time[version] = time;
    this.#packages.set(name, document);
  }

  /** The `tarball` and `integrity` of a version. */
  distOf(name, version) {
    return this.#packages.get(name).versions[version].dist;
  }

  #answer(request, reply, authorization) {
    const path = decodeURIComponent(request.url.slice(1));
    this.requests.push(path);
    if (this.stall && path.endsWith(this.stall)) return;
    if (this.outage && path.endsWith(this.outage)) {
      reply.writeHead(503).end();
      return;
    }
    const document = this.#packages.get(path);
    const body = document ? JSON.stringify(document) : this.#archives.get(path);
    const refused = authorization && request.headers.authorization !== authorization;
    reply.writeHead(refused ? 401 : body ? 200 : 404, {
      "content-type": document || !body ? "application/json" : "application/octet-stream",
    });
    reply.end(refused || !body ? "{}" : body);
  }
}

/** Makes `registry` the only npm setting of `home`, and returns a function that adds others. */
export function useRegistry(home, registry) {
  for (const name of Object.keys(home.env)) {
    if (/^npm_config_|_proxy$|^NODE_EXTRA/i.test(name)) delete home.env[name];
  }
  home.env.npm_config_globalconfig = home.at("global-npmrc");
  const configure = (text) => home.write(".npmrc", `registry=${registry.url}\n${text}`);
  configure("");
  return configure;
}

/** A proxy that wants `credential` and leads every CONNECT to `port` on loopback: {port, asked}. */
export async function startProxy(port, credential) {
  const asked = [];
  const server = http.createServer().on("connect", (request, client) => {
    asked.push(request.url);
    client.on("error", () => {});
    if (request.headers["proxy-authorization"] !== `Basic ${btoa(credential)}`) {
      client.end("HTTP/1.1 407 Who are you\r\n\r\n");
      return;
    }
    const origin = net.connect(port, "127.0.0.1").on("error", () => client.destroy());
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(origin).pipe(client);
  });
  return { ...(await listen(server)), asked };
}
