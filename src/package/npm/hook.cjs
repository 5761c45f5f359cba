// Loaded into npm in the package jail, before npm itself. It replaces the two functions of pacote
// through which npm gets at packages. See ../npm_hook.h for the host's half.
const fs = require("node:fs");
const { createRequire } = require("node:module");

/**
 * @typedef {{type: string, name?: string, rawSpec: string, fetchSpec: string}} Spec
 * @typedef {{integrity?: unknown, before?: Date | string | null, where?: string}} Options
 * @typedef {Record<string, any>} Manifest
 */

const EXCHANGE = "/cache/exchange";
const POLL_MS = 4;
const { FOURWALLS_ORIGINS: ORIGINS, FOURWALLS_NEWEST: NEWEST } = process.env;

const asArborist = createRequire(createRequire(process.argv[1]).resolve("@npmcli/arborist"));
const pacote = asArborist("pacote");
/** @type {(spec: Spec | string, where?: string) => Spec} */
const parseSpec = asArborist("npm-package-arg");
/** @type {(spec: Spec | string, options: Options) => Promise<Manifest>} */
const ownManifest = pacote.manifest;

let lastId = 0;
/** @type {Map<string, () => void>} */
const waiting = new Map();

function poll() {
  for (const [answer, resume] of waiting) {
    if (!fs.existsSync(answer)) break;
    waiting.delete(answer);
    resume();
  }
  if (waiting.size > 0) setTimeout(poll, POLL_MS);
}

/**
 * @param {"origin" | "unpack"} kind
 * @param {number} id
 * @param {string[]} words
 * @returns {Promise<string>} the answer's path
 */
function ask(kind, id, ...words) {
  const answer = `${ORIGINS}/answers/${id}`;
  if (waiting.size === 0) setTimeout(poll, POLL_MS);
  process.stderr.write(`\nfourwalls ${JSON.stringify([kind, id, ...words])}\n`);
  return new Promise((resolve) => waiting.set(answer, () => resolve(answer)));
}

/**
 * @param {Spec} spec
 * @returns {Promise<{origin: string, integrity: string, resolved: string}>}
 */
async function fetchOrigin(spec) {
  const text = ["file", "directory"].includes(spec.type) ? `file:${spec.fetchSpec}` : spec.rawSpec;
  const pin = JSON.parse(fs.readFileSync(await ask("origin", ++lastId, text), "utf8"));
  const resolved = spec.type === "git" ? `${text.split("#")[0]}#${pin.origin.split("#")[1]}` : text;
  return { ...pin, resolved };
}

/** @param {Spec} spec */
async function manifestOfOrigin(spec) {
  const { origin, integrity, resolved } = await fetchOrigin(spec);
  const id = ++lastId;
  await ask("unpack", id, `${EXCHANGE}/${id}`, origin, integrity);
  const found = await ownManifest(`file:${EXCHANGE}/${id}`, {});
  fs.rmSync(`${EXCHANGE}/${id}`, { recursive: true });

  const fields = Object.entries(found).filter(([name]) => !name.startsWith("_"));
  /** @type {Manifest} */
  const manifest = { name: "package", ...Object.fromEntries(fields) };
  manifest.version ||= "0.0.0";
  if (spec.type === "git") {
    // A repository does not hold what its package would bundle.
    delete manifest.bundleDependencies;
    delete manifest.bundledDependencies;
  }
  if (spec.type === "git" && manifest.scripts?.prepare) {
    // What builds it is thereby locked too, and the build needs no network.
    manifest.dependencies = { ...manifest.devDependencies, ...manifest.dependencies };
    manifest.hasInstallScript = true;
  }
  return { ...manifest, _resolved: resolved, _integrity: integrity };
}

/**
 * npm's --before, unless the user's own is earlier. npm would let a release without a date pass.
 * @param {Spec} spec
 * @param {Options} options
 */
async function manifestOfAge(spec, options) {
  const before = new Date(Math.min(Number(NEWEST), new Date(options.before ?? 8.64e15).getTime()));
  const manifest = await ownManifest(spec, { ...options, before });
  const { time } = await pacote.packument(spec, { ...options, before, fullMetadata: true });
  if (Date.parse(time?.[manifest.version]) <= before.getTime()) return manifest;
  const message = `the registry gives no date for ${manifest.name}@${manifest.version}`;
  throw Object.assign(new Error(message), { code: "ENODATE" });
}

/** @type {(spec: Spec | string, options?: Options) => Promise<Manifest>} */
pacote.manifest = async (text, options = {}) => {
  const spec = parseSpec(text, options.where);
  if (["git", "remote", "file", "directory"].includes(spec.type)) return manifestOfOrigin(spec);
  return NEWEST ? manifestOfAge(spec, options) : ownManifest(spec, options);
};

/** @type {(spec: Spec | string, folder: string, options?: Options) => Promise<void>} */
pacote.extract = async (text, folder, options = {}) => {
  const spec = parseSpec(text, options.where);
  const id = ++lastId;
  let integrity = String(options.integrity);
  if (!fs.existsSync(`${ORIGINS}/${integrity.replaceAll("/", "_")}`)) {
    const isOrigin = ["git", "file", "directory"].includes(spec.type);
    integrity = isOrigin ? (await fetchOrigin(spec)).integrity : "";
  }
  if (!integrity) await pacote.tarball.file(text, `${EXCHANGE}/${id}`, options);
  await ask("unpack", id, folder, String(text), integrity);
  fs.rmSync(`${EXCHANGE}/${id}`, { force: true });
};
