// For tests of @debian: the host's sources, a signed archive, and an image that has apt.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";

import { FOURWALLS } from "./harness.mjs";

/** A `program` for Home: fourwalls, on a host whose /etc/apt has only this sources.list. */
export function withAptSources(home, sources) {
  const folder = path.dirname(home.write("apt/sources.list", sources));
  const enter = `mount --bind "$0" /etc/apt && exec setpriv --inh-caps=-all --ambient-caps=-all "$@"`;
  const command = `unshare --map-current-user --mount --keep-caps sh -c '${enter}'`;
  const script = `#!/bin/sh\nexec ${command} '${folder}' '${FOURWALLS}' "$@"\n`;
  return home.write("fourwalls-with-apt", script, 0o755);
}

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

function buildDeb(home, { name, version, depends, files }) {
  const fields = [`Package: ${name}`, `Version: ${version}`, "Architecture: all"];
  fields.push("Maintainer: tests", ...(depends ? [`Depends: ${depends}`] : []), "Description: x");
  const control = `${fields.join("\n")}\n`;
  for (const [file, content] of Object.entries({ "DEBIAN/control": control, ...files }))
    home.write(`debs/${name}/${file}`, content, 0o755);
  const folder = home.at("debs", name);
  execFileSync("dpkg-deb", ["--root-owner-group", "--build", folder], { stdio: "pipe" });
  const bytes = fs.readFileSync(`${folder}.deb`);
  const file = `pool/main/${name}_${version}_all.deb`;
  const entry = `${control}Filename: ${file}\nSize: ${bytes.length}\nSHA256: ${sha256(bytes)}\n`;
  return { file, bytes, entry };
}

/** Signs with a key that is made for this one text: {signed, key}. */
function sign(home, text) {
  const folder = fs.mkdtempSync(path.join(home.tmp, "g"));
  const options = ["--homedir", folder, "--batch", "--passphrase", ""];
  const gpg = (args, input) => execFileSync("gpg", [...options, ...args], { input, stdio: "pipe" });
  try {
    gpg(["--quick-generate-key", "tests", "ed25519", "sign"]);
    return { signed: gpg(["--clearsign"], text), key: gpg(["--export"]) };
  } finally {
    execFileSync("gpgconf", ["--homedir", folder, "--kill", "gpg-agent"]);
  }
}

/** Each package is {name, version, depends, files}. Returns the `files` by path, and the `key`. */
export function buildArchive(home, suite, packages) {
  const debs = packages.map((one) => buildDeb(home, one));
  const list = debs.map(({ entry }) => entry).join("\n");
  const listPath = "main/binary-amd64/Packages";
  const release = [`Codename: ${suite}`, "Components: main", "Architectures: amd64"];
  release.push("Date: Mon, 01 Jan 2024 00:00:00 UTC", "SHA256:");
  release.push(` ${sha256(list)} ${list.length} ${listPath}\n`);
  const { signed, key } = sign(home, release.join("\n"));
  const files = new Map(debs.map(({ file, bytes }) => [file, bytes]));
  files.set(`dists/${suite}/InRelease`, signed).set(`dists/${suite}/${listPath}`, list);
  return { files, key };
}

const PROGRAMS = [
  ...`apt-get apt-config apt-key gpgv dpkg dpkg-deb dpkg-query dpkg-split sh tar diff cat chmod cmp
      cp find grep head id mktemp readlink rm sed sort touch`
    .split(/\s+/)
    .map((name) => `/usr/bin/${name}`),
  ...["ldconfig", "start-stop-daemon"].map((name) => `/usr/sbin/${name}`),
  ...["copy", "gpgv", "http", "https", "store"].map((name) => `/usr/lib/apt/methods/${name}`),
];
const FOLDERS = `etc/apt/apt.conf.d etc/apt/preferences.d var/cache/apt/archives/partial var/log/apt
  var/lib/apt/lists/partial var/lib/dpkg/info var/lib/dpkg/updates root`.split(/\s+/);

// As in Debian's own images.
const sourcesOf = (suite) => `Types: deb
URIs: http://deb.debian.org/debian
Suites: ${suite}
Components: main
Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg

Types: deb
URIs: http://deb.debian.org/debian-security
Suites: ${suite}-security
Components: main
Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg
`;

/** A layer with this host's apt and dpkg, which takes `key` for Debian's. */
export function debianLayer(suite, key) {
  const needs = execFileSync("sh", ["-c", 'ldd "$@" || :', "sh", ...PROGRAMS], { stdio: "pipe" });
  const libraries = String(needs).match(/\/\S+(?= \(0x)/g);
  const tables = ["abi", "cpu", "os", "tuple"].map((name) => `/usr/share/dpkg/${name}table`);
  const copies = [...new Set([...PROGRAMS, ...libraries, ...tables])].map((file) => ({
    name: file.replace(/^(\/usr)?/, "usr"),
    content: fs.readFileSync(file),
    mode: 0o755,
  }));
  const written = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\n_apt:x:42:65534::/nonexistent:/bin/false\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "etc/apt/sources.list.d/debian.sources": sourcesOf(suite),
    "usr/share/keyrings/debian-archive-keyring.gpg": key,
    "var/lib/dpkg/status": "",
  };
  return [
    ...FOLDERS.map((name) => ({ name: `${name}/` })),
    ...["bin", "sbin", "lib", "lib64"].map((name) => ({ name, link: `usr/${name}` })),
    ...copies,
    ...Object.entries(written).map(([name, content]) => ({ name, content })),
  ];
}
