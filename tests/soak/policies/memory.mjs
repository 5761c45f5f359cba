import assert from "node:assert/strict";

import { textOf } from "../../e2e/harness.mjs";

const entities = [{ name: "Mars", entityType: "planet", observations: ["is red"] }];

export default {
  calls: [{ name: "create_entities", arguments: { entities } }],
  async after({ restart }) {
    const client = await restart();
    assert.match(textOf(await client.callTool({ name: "read_graph", arguments: {} })), /is red/);
  },
};
