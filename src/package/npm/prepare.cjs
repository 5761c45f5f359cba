// In a guest, with node -e: builds the packages from git in the given folders of the tree. The
// first argument is npm's script. npm itself runs "prepare" only in a clone of its own making.
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");

const [npm, ...folders] = process.argv.slice(1);
const tree = process.cwd();
// Debian keeps npm's modules outside its folder.
const inNpm = createRequire(npm).resolve;

/**
 * @param {string} folder
 * @returns {string[]} the .bin folders that a package there sees, nearest first
 */
function binFolders(folder) {
  const own = path.join(folder, "node_modules/.bin");
  return folder === tree ? [own] : [own, ...binFolders(path.dirname(folder))];
}

/**
 * @param {string} folder
 * @param {Record<string, any>} manifest
 * @param {string} event
 */
function runScript(folder, manifest, event) {
  const script = manifest.scripts[event];
  if (!script) return;
  console.log(`> ${manifest.name} ${event}\n> ${script}`);
  const gyp = path.resolve(inNpm("@npmcli/run-script"), "../node-gyp-bin");
  const env = {
    ...process.env,
    PATH: [...binFolders(folder), process.env.PATH, gyp].join(":"),
    INIT_CWD: folder,
    npm_config_node_gyp: inNpm("node-gyp/bin/node-gyp.js"),
    npm_execpath: npm,
    npm_node_execpath: process.execPath,
    npm_lifecycle_event: event,
    npm_package_json: path.join(folder, "package.json"),
    npm_package_name: manifest.name,
    npm_package_version: manifest.version,
  };
  const { status } = spawnSync("sh", ["-c", script], { cwd: folder, env, stdio: "inherit" });
  if (status !== 0) process.exit(status ?? 1);
}

/**
 * npm has linked only the programs that were there before the build.
 * @param {string} folder
 * @param {Record<string, any>} manifest
 */
function linkPrograms(folder, { name, bin = {} }) {
  const links = folder.replace(/(\/@[^/]+)?\/[^/]+$/, "/.bin");
  for (const [command, file] of Object.entries(typeof bin === "string" ? { [name]: bin } : bin)) {
    const program = path.join(folder, path.join("/", file));
    const link = path.join(links, path.basename(command));
    if (!fs.existsSync(program)) continue;
    fs.chmodSync(program, 0o755);
    fs.mkdirSync(links, { recursive: true });
    if (!fs.existsSync(link)) fs.symlinkSync(path.relative(links, program), link);
  }
}

for (const folder of folders.map((name) => path.resolve(name))) {
  const manifest = JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8"));
  for (const event of ["preprepare", "prepare", "postprepare"]) runScript(folder, manifest, event);
  linkPrograms(folder, manifest);
}
