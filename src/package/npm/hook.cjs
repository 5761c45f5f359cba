// Loaded into npm in the package jail, before npm itself. It replaces the two functions of pacote
// through which npm gets at packages. See ../npm_hook.h for the host's half.
"use strict"; // or a replacement that does not take would pass in silence
const fs = require("node:fs");
const { createRequire } = require("node:module");
const tls = require("node:tls");

/**
 * @typedef {{type: string, name?: string, rawSpec: string, fetchSpec: string}} Spec
 * @typedef {{integrity?: unknown, before?: Date | string | null, where?: string}} Options
 * @typedef {Record<string, any>} Manifest
 */

const EXCHANGE = "/cache/exchange";
const POLL_MS = 4;
const { FOURWALLS_ORIGINS: ORIGINS, FOURWALLS_NEWEST: NEWEST } = process.env;

/** @type {any} */
let pacote;
/** @type {(spec: Spec | string, where?: string) => Spec} */
let parseSpec;
/** @type {(spec: Spec | string, options: Options) => Promise<Manifest>} */
let ownManifest;

let hasChosen = false;
let lastId = 0;
/** @type {Map<string, () => void>} */
const waiting = new Map();

/**
 * Ends npm with an error in its own form. It would catch one that is thrown for an optional package.
 * @param {string} code
 * @param {string} why
 */
function stop(code, why) {
  process.stderr.write(`\nnpm error code ${code}\nnpm error ${why.split("\n")[0]}\n`);
  process.removeAllListeners("exit");
  process.exit(1);
}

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
const findManifest = async (text, options = {}) => {
  hasChosen = true;
  const spec = parseSpec(text, options.where);
  if (["git", "remote", "file", "directory"].includes(spec.type)) return manifestOfOrigin(spec);
  return NEWEST ? manifestOfAge(spec, options) : ownManifest(spec, options);
};

/** @type {(spec: Spec | string, folder: string, options?: Options) => Promise<void>} */
const extract = async (text, folder, options = {}) => {
  const spec = parseSpec(text, options.where);
  const id = ++lastId;
  let integrity = String(options.integrity);
  if (!fs.existsSync(`${ORIGINS}/${integrity.replaceAll("/", "_")}`)) {
    const isOrigin = ["git", "file", "directory"].includes(spec.type);
    integrity = isOrigin ? (await fetchOrigin(spec)).integrity : "";
  }
  try {
    if (!integrity) await pacote.tarball.file(text, `${EXCHANGE}/${id}`, options);
  } catch (/** @type {any} */ error) {
    if (error.code === "EINTEGRITY")
      stop(error.code, `the archive of ${spec.name ?? "a package"} differs`);
    throw error;
  }
  await ask("unpack", id, folder, String(text), integrity);
  fs.rmSync(`${EXCHANGE}/${id}`, { force: true });
};

/**
 * @param {Record<string, any>} owner
 * @param {string} name
 * @param {Function} replacement
 */
function replace(owner, name, replacement) {
  const own = owner[name];
  if (typeof own !== "function") throw new Error(`pacote has no ${name}()`);
  owner[name] = replacement;
  return own;
}

/**
 * Behind a proxy, npm 9 opens a connection for every package at once, and Node parses the whole
 * cafile again for each. On a busy machine that takes so long that the registry hangs up.
 */
function shareTlsContexts() {
  const create = tls.createSecureContext;
  /** @type {Map<string, tls.SecureContext>} */
  const made = new Map();
  tls.createSecureContext = (options) => {
    // The only options of a context that npm sets.
    const key = JSON.stringify([options?.ca, options?.cert, options?.key]);
    const context = made.get(key) ?? create(options);
    made.set(key, context);
    return context;
  };
}

shareTlsContexts();
try {
  const asArborist = createRequire(createRequire(process.argv[1]).resolve("@npmcli/arborist"));
  pacote = asArborist("pacote");
  parseSpec = asArborist("npm-package-arg");
  ownManifest = replace(pacote, "manifest", findManifest);
  replace(pacote, "extract", extract);
  // Every other way of pacote's to unpack leads here.
  const fetcher = Object.getPrototypeOf(pacote.RegistryFetcher.prototype);
  replace(fetcher, "extract", () => stop("EHOOK", "it tried to unpack an archive itself"));
} catch (error) {
  stop("EHOOK", `its insides are not as expected: ${error}`);
}

process.on("exit", (status) => {
  if (status === 0 && process.argv.includes("--package-lock-only") && !hasChosen)
    stop("EHOOK", "it chose versions past our checks");
});
