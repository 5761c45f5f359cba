// A small WASI server in the jail alone, against cached npx.
import os from "node:os";

import { buildServer } from "../tests/interop/wasi.mjs";
import { FOURWALLS, NPX } from "./commands.mjs";
import { Session } from "./session.mjs";

/** @param {import("./experiments.mjs").Bench} bench */
export async function wasm({ note, round }) {
  const module = `${os.homedir()}/server.wasm`;
  const ours = [FOURWALLS, "run", "--isolation", "wasm", "--", module];
  const contenders = Object.entries({ fourwalls: ours, npx: NPX });
  if (round === 0) {
    buildServer(module);
    for (const [, command] of contenders) await (await Session.start(command)).close();
  }
  for (const [name, command] of round % 2 ? contenders.reverse() : contenders) {
    const session = await Session.start(command);
    note(`wasm/${name}`, session.resultMs);
    await session.close();
  }
}
