// Version 1 of a session's changes, spelled out field by field. Journals name inodes and times, so
// they cannot be kept as files. Each plays the same ten changes, one of each kind of step.
import fs from "node:fs";
import { gzipSync } from "node:zlib";

const { S_IFDIR, S_IFLNK, S_IFREG } = fs.constants;
const SHARES = { write: 2, stage: 4 };

/** The files that the folder has at first. Each holds its own name. */
export const NAMES = ["edited", "left", "linked", "mode", "moved", "removed", "right", "touched"];

const join = (...parts) => Buffer.concat(parts.flat(Infinity));

function u64(number) {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64LE(BigInt(number));
  return bytes;
}

const u32 = (number) => u64(number).subarray(0, 4);
const text = (string) => [u32(Buffer.byteLength(string)), Buffer.from(string)];
const time = (ns = 0n) => [u64(ns / 10n ** 9n), u32(ns % 10n ** 9n)];
const statOf = (file) => fs.lstatSync(file, { bigint: true });

function stamp({ mode = 0, ino = 0, size = 0, mtimeNs, ctimeNs } = {}) {
  return [u32(mode), u64(ino), u64(size), time(mtimeNs), time(ctimeNs)];
}

function entry(...fields) {
  const bytes = join(fields);
  const crc32 = gzipSync(bytes).subarray(-8, -4);
  return [u32(bytes.length), u32(~bytes.length >>> 0), crc32, bytes];
}

export function manifest(kind, folder, version = 1) {
  const { ino, birthtimeNs } = statOf(folder);
  const grant = [u32(SHARES[kind]), text(folder), text(""), u32(1), u32(0)];
  const head = [Buffer.from("fourwalls changes\n"), u32(version), u32(1)];
  return join(head, grant, u64(ino), u64(birthtimeNs), u32(1), text("/usr/etc/npmrc"));
}

/** Returns the journal's files by name. The folder gets only "applied", which waits no more. */
export function stagedJournal(folder, version = 1) {
  const log = [entry(Buffer.from("stag"), u32(version), u64(101))];
  const host = (name) => [u64(0), stamp(statOf(`${folder}/${name}`))];
  let id = 100;
  const step = (kind, path, { to = "", mode = 0, makes, at, victim } = {}) => {
    const head = [u32(0), u64(++id), u32(kind), u64(0), time(10n ** 18n)];
    const change = [text(path), text(to), u32(mode), time(at), time(at), u64(0), u64(0), u32(0)];
    const subject = makes ? [u64(id), stamp({ mode: makes })] : host(path);
    log.push(entry(head, change, subject, victim ?? [u64(0), stamp()]));
  };
  step(0, "made", { mode: 0o644, makes: S_IFREG });
  log.push(entry(u32(1), u64(id), u64(8192))); // its room
  step(1, "folder", { mode: 0o755, makes: S_IFDIR });
  step(2, "link", { to: "made", mode: 0o777, makes: S_IFLNK });
  step(3, "edited");
  log.push(entry(u32(1), u64(id), u64(8192)));
  step(4, "mode", { mode: 0o600 });
  step(5, "touched", { at: 10n ** 12n });
  step(6, "removed");
  step(7, "linked", { to: "second" });
  step(8, "moved", { to: "there" });
  step(9, "left", { to: "right", victim: host("right") });

  step(1, "discarded", { mode: 0o755, makes: S_IFDIR });
  log.push(entry(u32(5), u64(id)));
  step(1, "applied", { mode: 0o755, makes: S_IFDIR });
  fs.mkdirSync(`${folder}/applied`);
  const { mode, ino } = statOf(`${folder}/applied`);
  log.push(entry(u32(4), u64(id), stamp({ mode, ino })));
  return { log: join(log), 101: "new", 104: "after" };
}

/** Makes the changes in the folder, and returns the journal's files by name. */
export function undoJournal(folder, version = 1) {
  const log = [entry(Buffer.from("undo"), u32(version))];
  const marks = [];
  const at = (name) => `${folder}/${name}`;
  let kept = "";
  const step = (kind, path, act, { from = "", target = "", keeps, exchanges } = {}) => {
    const before = kind === 0 ? undefined : statOf(at(from || path));
    const other = exchanges ? statOf(at(path)).ino : 0;
    const names = [text(path), text(from), text(target)];
    log.push(entry(u32(1), u32(kind), u64(0), names, stamp(before), u32(0), u32(0), u64(other)));
    if (keeps) {
      log.push(entry(u32(2), u32(marks.length), u64(0), u64(before.size), u64(kept.length)));
      kept += fs.readFileSync(at(path), "utf8");
    }
    act(at(path), at(from));
    const left = [kind === 3 ? before : statOf(at(path)), exchanges && statOf(at(from))];
    const mark = join(
      u32(2),
      u32(marks.length + 1),
      u64(Math.floor(Date.now() / 1000)),
      left.map(stamp),
    );
    marks.push(Buffer.concat([mark], 128));
  };
  const exchange = (a, b) => {
    fs.renameSync(a, at("aside"));
    fs.renameSync(b, a);
    fs.renameSync(at("aside"), b);
  };
  step(0, "made", (path) => fs.writeFileSync(path, "new"));
  step(0, "folder", (path) => fs.mkdirSync(path));
  step(0, "link", (path) => fs.symlinkSync("made", path), { target: "made" });
  step(2, "edited", (path) => fs.writeFileSync(path, "after"), { keeps: true });
  step(2, "mode", (path) => fs.chmodSync(path, 0o600));
  step(2, "touched", (path) => fs.utimesSync(path, 1000, 1000));
  step(3, "removed", (path) => fs.rmSync(path), { keeps: true });
  step(1, "second", (path, from) => fs.linkSync(from, path), { from: "linked" });
  step(4, "there", (path, from) => fs.renameSync(from, path), { from: "moved" });
  step(5, "right", exchange, { from: "left", exchanges: true });
  return { log: join(log), marks: join(marks), kept };
}
