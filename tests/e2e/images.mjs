// Builds images for the tests, with no tool but the C compiler.
//
//   const image = buildImage({ layers: [serverLayer()], config: { Entrypoint: ["/server"] } });
//   writeOciFolder(home.at("image"), { latest: image });
//   await home.fourwalls(["exec", "--image", `oci:${home.at("image")}`, "--", "id", "ls", "/"]);
//
// fixtures/image-server.c says what /server does.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

import { tar } from "./archives.mjs";

const OCI = "application/vnd.oci.image";

export const digestOf = (bytes) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
/** Where an OCI folder or archive has a blob. */
export const blobPath = (digest) => `blobs/${digest.replace(":", "/")}`;

let server;

/** A layer that holds the static program /server. */
export function serverLayer() {
  if (!server) {
    const source = fileURLToPath(new URL("fixtures/image-server.c", import.meta.url));
    const folder = fs.mkdtempSync(path.join(process.env.FOURWALLS_TEST_SCRATCH, "cc"));
    const env = { ...process.env, TMPDIR: folder };
    execFileSync("cc", ["-static", "-s", "-o", `${folder}/server`, source], { env });
    server = fs.readFileSync(`${folder}/server`);
  }
  return [{ name: "server", content: server, mode: 0o755 }];
}

function addBlob(blobs, mediaType, content) {
  const bytes = Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
  blobs.set(digestOf(bytes), bytes);
  return { mediaType, digest: digestOf(bytes), size: bytes.length };
}

/**
 * A layer is what tar() takes, or the bytes of a gzipped tar. `config` has Entrypoint, Cmd, Env,
 * User and WorkingDir. The result has the manifest's `digest`, the `manifest`, and `blobs` by digest.
 */
export function buildImage({
  layers,
  config = {},
  created = "2024-01-02T03:04:05.123456789Z",
  architecture = "amd64",
}) {
  const blobs = new Map();
  const tars = layers.map((layer) => (Buffer.isBuffer(layer) ? layer : tar(layer)));
  const packed = layers.map((layer, i) => (Buffer.isBuffer(layer) ? layer : gzipSync(tars[i])));
  const rootfs = { type: "layers", diff_ids: tars.map(digestOf) };
  const platform = { architecture, os: "linux" };
  const manifest = {
    schemaVersion: 2,
    mediaType: `${OCI}.manifest.v1+json`,
    config: addBlob(blobs, `${OCI}.config.v1+json`, { created, ...platform, config, rootfs }),
    layers: packed.map((bytes) => addBlob(blobs, `${OCI}.layer.v1.tar+gzip`, bytes)),
  };
  const descriptor = { ...addBlob(blobs, manifest.mediaType, manifest), platform };
  return { digest: descriptor.digest, descriptor, manifest, blobs, tars };
}

/** One name for images of several platforms. It can stand for an image in an OCI folder. */
export function buildIndex(images) {
  const blobs = new Map(images.flatMap((image) => [...image.blobs]));
  const mediaType = `${OCI}.index.v1+json`;
  const manifests = images.map((image) => image.descriptor);
  const descriptor = addBlob(blobs, mediaType, { schemaVersion: 2, mediaType, manifests });
  return { digest: descriptor.digest, descriptor, blobs };
}

function ociFiles(tagged) {
  const manifests = Object.entries(tagged).map(([tag, { descriptor }]) => ({
    ...descriptor,
    annotations: { "org.opencontainers.image.ref.name": tag },
  }));
  const blobs = Object.values(tagged).flatMap((image) => [...image.blobs]);
  return {
    "oci-layout": JSON.stringify({ imageLayoutVersion: "1.0.0" }),
    "index.json": JSON.stringify({ schemaVersion: 2, manifests }),
    ...Object.fromEntries(blobs.map(([digest, bytes]) => [blobPath(digest), bytes])),
  };
}

/** Writes {tag: image} and returns the folder. Blobs that are there stay, as when a tag moves. */
export function writeOciFolder(folder, tagged) {
  fs.mkdirSync(path.join(folder, "blobs/sha256"), { recursive: true });
  for (const [name, content] of Object.entries(ociFiles(tagged)))
    fs.writeFileSync(path.join(folder, name), content);
  return folder;
}

/** The bytes of an OCI archive of {tag: image}. */
export function ociArchive(tagged) {
  return tar(ociFiles(tagged));
}

/** The bytes that `docker save` would write. */
export function dockerArchive(image, name = "example.test/server:latest") {
  const { digest } = image.manifest.config;
  const Config = `${digest.slice("sha256:".length)}.json`;
  const Layers = image.tars.map((_, i) => `${i}/layer.tar`);
  return tar({
    "manifest.json": JSON.stringify([{ Config, RepoTags: [name], Layers }]),
    [Config]: image.blobs.get(digest),
    ...Object.fromEntries(Layers.map((file, i) => [file, image.tars[i]])),
  });
}
