// The lines of docs/servers.md. The tests of real servers run these, so the page cannot go stale.
import assert from "node:assert/strict";
import fs from "node:fs";

const PAGE = fs.readFileSync(new URL("../../docs/servers.md", import.meta.url), "utf8");

/** Each server's line, by its heading. */
export const LINES = new Map(
  Array.from(PAGE.matchAll(/^## (\S+)\n\n```sh\n([^`]+)\n```/gm), ([, name, line]) => [
    name,
    line.replaceAll("\\\n", ""),
  ]),
);

/**
 * The line of the server `name`: {options, command}, and `args` for the whole of it. Each key of
 * `replacements` must occur in it, and gives way to its value.
 */
export function documented(name, replacements = {}) {
  const line = LINES.get(name) ?? assert.fail(`docs/servers.md has no line for ${name}`);
  let words = Array.from(line.matchAll(/'([^']*)'|\S+/g), ([bare, quoted]) => quoted ?? bare);
  for (const [shown, real] of Object.entries(replacements)) {
    assert.ok(line.includes(shown), `the line of ${name} has no ${shown}`);
    words = words.map((word) => word.split(shown).join(real));
  }
  assert.deepEqual(words.slice(0, 2), ["fourwalls", "run"]);
  const end = words.indexOf("--");
  return { options: words.slice(2, end), command: words.slice(end + 1), args: words.slice(1) };
}
