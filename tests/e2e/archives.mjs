// Writes tar and zip archives with any entries, hostile ones too.
//
// An entry is {name, content, mode, time} for a file, {name, link} for a symbolic link,
// {name, hardLink} for a hard link (tar only), or a name that ends in "/" for a folder. `time` is
// in seconds. In a tar, `type` sets the type flag ("3" is a device, "6" a FIFO), and `uid` and
// `gid` the owner. In place of a list, {name: content} will do.
import { deflateRawSync, gzipSync } from "node:zlib";

const DEFAULT_TIME = 1700000000;

function listOf(entries) {
  if (Array.isArray(entries)) return entries;
  return Object.entries(entries).map(([name, content]) => ({ name, content }));
}

function typeOf(entry) {
  if (entry.type) return entry.type;
  if (entry.link !== undefined) return "2";
  if (entry.hardLink !== undefined) return "1";
  return entry.name.endsWith("/") ? "5" : "0";
}

function modeOf(entry) {
  return entry.mode ?? { 2: 0o777, 5: 0o755 }[typeOf(entry)] ?? 0o644;
}

/** A record of a pax header, which starts with its own length. */
function paxRecord(key, value) {
  const rest = Buffer.byteLength(` ${key}=${value}\n`);
  return `${rest + String(rest + String(rest).length).length} ${key}=${value}\n`;
}

function tarBlocks(entry) {
  const content = Buffer.from(entry.content ?? "");
  const target = entry.link ?? entry.hardLink ?? "";
  const header = Buffer.alloc(512);
  const octal = (value, at, digits) => header.write(value.toString(8).padStart(digits, "0"), at);
  header.write(entry.name, 0, 100);
  octal(modeOf(entry), 100, 7);
  octal(entry.uid ?? 0, 108, 7);
  octal(entry.gid ?? 0, 116, 7);
  octal(entry.size ?? content.length, 124, 11);
  octal(entry.time ?? DEFAULT_TIME, 136, 11);
  header.write(`        ${typeOf(entry)}`, 148);
  header.write(target, 157, 100);
  header.write("ustar\u000000", 257);
  const sum = header.reduce((total, byte) => total + byte, 0);
  header.write(`${sum.toString(8).padStart(6, "0")}\0`, 148);

  const records = Object.entries({ path: entry.name, linkpath: target })
    .filter(([, value]) => Buffer.byteLength(value) > 100)
    .map(([key, value]) => paxRecord(key, value));
  const pax = records.length
    ? tarBlocks({ name: "pax", type: "x", content: records.join("") })
    : [];
  return [...pax, header, content, Buffer.alloc(-content.length & 511)];
}

export function tar(entries) {
  return Buffer.concat([...listOf(entries).flatMap(tarBlocks), Buffer.alloc(1024)]);
}

export function tarGz(entries) {
  return gzipSync(tar(entries));
}

/** About 1,000 times smaller than the `megabytes` of zeros in its one file. */
export function tarGzBomb(name, megabytes) {
  const [header] = tarBlocks({ name, size: megabytes * 2 ** 20 });
  const zeros = gzipSync(Buffer.alloc(2 ** 20));
  return Buffer.concat([gzipSync(header), ...Array(megabytes + 1).fill(zeros)]);
}

/** Little-endian numbers, each given as [bytes, value]. */
function numbers(...fields) {
  return Buffer.concat(
    fields.map(([size, value]) => {
      const field = Buffer.alloc(size);
      field.writeUIntLE(value, 0, size);
      return field;
    }),
  );
}

/** Node 18 has no zlib.crc32, but a gzip stream ends in the checksum and then the size. */
function crc32(content) {
  return gzipSync(content, { level: 0 }).subarray(-8).readUInt32LE(0);
}

/** An entry's `localName` makes its local header disagree with the central one. */
export function zip(entries) {
  const [UNIX, UTF8, DEFLATE, YEAR_2020] = [0x0314, 0x0800, 8, 0x5021];
  const KINDS = { 0: 0o100000, 2: 0o120000, 3: 0o020000, 5: 0o040000 };
  const [locals, centrals] = [[], []];
  let offset = 0;
  for (const entry of listOf(entries)) {
    const content = Buffer.from(entry.link ?? entry.content ?? "");
    const packed = deflateRawSync(content);
    const named = (name) => [
      numbers([2, 20], [2, UTF8], [2, DEFLATE], [2, 0], [2, YEAR_2020], [4, crc32(content)]),
      numbers([4, packed.length], [4, content.length], [2, Buffer.byteLength(name)], [2, 0]),
    ];
    const localName = entry.localName ?? entry.name;
    const parts = [numbers([4, 0x04034b50]), ...named(localName), Buffer.from(localName), packed];
    const mode = KINDS[typeOf(entry)] | modeOf(entry);
    centrals.push(numbers([4, 0x02014b50], [2, UNIX]), ...named(entry.name));
    centrals.push(numbers([6, 0], [2, 0], [2, mode], [4, offset]), Buffer.from(entry.name));
    locals.push(Buffer.concat(parts));
    offset += locals.at(-1).length;
  }
  const directory = Buffer.concat(centrals);
  const count = [2, locals.length];
  const end = numbers([4, 0x06054b50], [4, 0], count, count, [4, directory.length], [4, offset]);
  return Buffer.concat([...locals, directory, end, Buffer.alloc(2)]);
}
