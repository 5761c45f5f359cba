// Git repositories behind git's own HTTP back end, on loopback.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

import { Authority, startHttps } from "./mocks.mjs";

export class GitServer {
  /** The mock of mocks.mjs that serves them. */
  mock;
  /** Files that it serves too, by path: a Buffer, or a string to redirect to. */
  files = {};
  #folder;

  /** It answers as each of `hosts`, and keeps its repositories beneath `parent`. */
  static async start(parent, hosts) {
    const server = new GitServer();
    server.#folder = fs.mkdtempSync(path.join(parent, "git-"));
    const certificate = new Authority(parent).issue(hosts);
    server.mock = await startHttps(certificate, (request, reply) => server.#answer(request, reply));
    return server;
  }

  #git(args, { env, ...settings }) {
    const identity = ["-c", "user.name=tester", "-c", "user.email=tester@example.com"];
    env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1", ...env };
    return execFileSync("git", [...identity, ...args], { env, stdio: "pipe", ...settings });
  }

  /** Commits a package to the branch main of the repository `name`, and returns the hash. */
  commit(name, manifest, files = {}) {
    const cwd = path.join(this.#folder, name);
    fs.mkdirSync(cwd, { recursive: true });
    const all = { "package.json": JSON.stringify(manifest), ...files };
    for (const [file, text] of Object.entries(all)) fs.writeFileSync(path.join(cwd, file), text);
    this.#git(["init", "-b", "main"], { cwd });
    this.#git(["add", "."], { cwd });
    this.#git(["commit", "-m", "A change"], { cwd });
    return this.#git(["rev-parse", "HEAD"], { cwd }).toString().trim();
  }

  #answer({ method, url, headers, body }, reply) {
    const file = this.files[url];
    if (typeof file === "string") return reply.writeHead(302, { location: file }).end();
    if (file) return reply.end(file);
    const [PATH_INFO, QUERY_STRING = ""] = url.split("?");
    const env = {
      GIT_PROJECT_ROOT: this.#folder,
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROTOCOL: headers["git-protocol"] ?? "",
      CONTENT_TYPE: headers["content-type"] ?? "",
      HTTP_CONTENT_ENCODING: headers["content-encoding"] ?? "",
      REQUEST_METHOD: method,
      PATH_INFO,
      QUERY_STRING,
    };
    const output = this.#git(["http-backend"], { env, input: body });
    const end = output.indexOf("\r\n\r\n");
    const lines = output.subarray(0, end).toString().split("\r\n");
    const { Status = "200", ...fields } = Object.fromEntries(lines.map((line) => line.split(": ")));
    return reply.writeHead(parseInt(Status), fields).end(output.subarray(end + 4));
  }
}
