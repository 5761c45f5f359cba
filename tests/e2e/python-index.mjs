// A Python package index on loopback (PEP 503, 658, 691), and archives to publish there.
//
//   const index = await startIndex();
//   index.add(wheel("hello", "1.0", { files: { "hello.py": "..." }, scripts: { hi: "hello:main" } }));
//   await home.fourwalls(["exec", "--", "uvx", "--from", "hello", "hi"], { env: index.env });
import { createHash } from "node:crypto";

import { tarGz, zip } from "./archives.mjs";
import { startHttp, startHttps } from "./mocks.mjs";

const JSON_TYPE = "application/vnd.pypi.simple.v1+json";

export const sha256 = (bytes, encoding = "hex") =>
  createHash("sha256").update(bytes).digest(encoding);
const normal = (name) => name.toLowerCase().replace(/[-_.]+/g, "-");
const stemOf = (name, version) => `${normal(name).replaceAll("-", "_")}-${version}`;
const lines = (list) => list.map((line) => `${line}\n`).join("");
const escaped = (text) => text.replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);

function metadataOf(name, version, { requires = [], extras = [], python }) {
  return lines([
    "Metadata-Version: 2.1",
    `Name: ${name}`,
    `Version: ${version}`,
    ...(python ? [`Requires-Python: ${python}`] : []),
    ...extras.map((extra) => `Provides-Extra: ${extra}`),
    ...requires.map((requirement) => `Requires-Dist: ${requirement}`),
  ]);
}

/**
 * Options: `files` as {path: content}, `scripts` as {command: "module:function"}, the lists
 * `requires` and `extras`, `python` for Requires-Python, `tag`, and further raw zip `entries`.
 */
export function wheel(name, version, options = {}) {
  const { scripts = {}, tag = "py3-none-any", python, entries = [] } = options;
  const info = `${stemOf(name, version)}.dist-info`;
  const metadata = metadataOf(name, version, options);
  const commands = Object.entries(scripts).map((pair) => pair.join(" = "));
  const files = Object.entries({
    ...options.files,
    [`${info}/METADATA`]: metadata,
    [`${info}/WHEEL`]: lines(["Wheel-Version: 1.0", "Root-Is-Purelib: true", `Tag: ${tag}`]),
    [`${info}/entry_points.txt`]: lines(["[console_scripts]", ...commands]),
  });
  const record = files.map(
    ([file, text]) => `${file},sha256=${sha256(text, "base64url")},${Buffer.byteLength(text)}`,
  );
  files.push([`${info}/RECORD`, lines([...record, `${info}/RECORD,,`])]);
  const bytes = zip([...files.map(([file, content]) => ({ name: file, content })), ...entries]);
  return { name, version, file: `${stemOf(name, version)}-${tag}.whl`, bytes, metadata, python };
}

/** A source archive of `files`, as {path: content}. */
export function sourceArchive(name, version, files) {
  const stem = stemOf(name, version);
  const all = Object.entries({ "PKG-INFO": metadataOf(name, version, {}), ...files });
  const bytes = tarGz(all.map(([file, content]) => ({ name: `${stem}/${file}`, content })));
  return { name, version, file: `${stem}.tar.gz`, bytes };
}

function jsonPage(name, archives) {
  const files = archives.map((archive) => ({
    filename: archive.file,
    url: `../../packages/${archive.file}`,
    hashes: { sha256: sha256(archive.bytes) },
    size: archive.bytes.length,
    yanked: archive.yanked ?? false,
    "requires-python": archive.python,
    "upload-time": archive.time.toISOString(),
    "core-metadata": archive.metadata ? { sha256: sha256(archive.metadata) } : false,
  }));
  const versions = [...new Set(archives.map(({ version }) => version))];
  return JSON.stringify({ meta: { "api-version": "1.1" }, name, versions, files });
}

function htmlPage(archives) {
  const links = archives.map(({ file, bytes, python, yanked }) => {
    const marks = [python && `data-requires-python="${escaped(python)}"`, yanked && "data-yanked"];
    const href = `/packages/${file}#sha256=${sha256(bytes)}`;
    return `<a href="${href}" ${marks.filter(Boolean).join(" ")}>${file}</a>`;
  });
  return lines(["<!DOCTYPE html><html><body>", ...links, "</body></html>"]);
}

/**
 * A mock with `url`, `env` (which leads pip and uv to it) and `add(...archives)`. An archive may
 * also have `yanked` and an upload `time`, and takes the place of one with the same file name.
 *
 * Options: `html` serves only PEP 503, without times or separate metadata; `login` demands that
 * "user:password"; `certificate` is for HTTPS.
 */
export async function startIndex({ html = false, login, certificate } = {}) {
  const archives = new Map();
  const find = (request) => {
    const [, kind, name = ""] = decodeURIComponent(request.url).split("/");
    if (kind === "packages" && name.endsWith(".metadata"))
      return ["text/plain", archives.get(name.replace(/\.metadata$/, ""))?.metadata];
    if (kind === "packages") return ["application/octet-stream", archives.get(name)?.bytes];
    const own = [...archives.values()].filter((archive) => normal(archive.name) === name);
    if (kind !== "simple" || own.length === 0) return [];
    if (html || !request.headers.accept?.includes(JSON_TYPE)) return ["text/html", htmlPage(own)];
    return [JSON_TYPE, jsonPage(name, own)];
  };
  const answer = (request, reply) => {
    if (login && request.headers.authorization !== `Basic ${btoa(login)}`)
      return reply.writeHead(401, { "WWW-Authenticate": 'Basic realm="index"' }).end();
    const [type, body] = find(request);
    if (!body) return reply.writeHead(404).end();
    const head = { "Content-Type": type, "Content-Length": Buffer.byteLength(body) };
    return reply.writeHead(200, head).end(body);
  };

  const mock = await (certificate ? startHttps(certificate, answer) : startHttp(answer));
  const url = `${certificate ? "https" : "http"}://127.0.0.1:${mock.port}/simple`;
  const add = (...added) => {
    for (const archive of added)
      archives.set(archive.file, { time: new Date("2020-01-01"), ...archive });
  };
  const address = login ? url.replace("//", `//${login}@`) : url;
  return Object.assign(mock, { url, add, env: { PIP_INDEX_URL: address, UV_INDEX_URL: address } });
}
