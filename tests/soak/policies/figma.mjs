import assert from "node:assert/strict";

import { newToken } from "../../e2e/traffic.mjs";

const RENDERS = "figma-alpha-api.s3.us-west-2.amazonaws.com";
const SVG = '<svg width="1" height="1"></svg>';
const frame = { id: "1:2", name: "a hit", type: "FRAME", children: [] };
const file = { name: "f", document: { children: [frame] }, components: {}, componentSets: {} };

export default ({ home }) => ({
  secrets: { FIGMA_API_KEY: newToken("figd_") },
  options: ["--write", home.folder("figma"), "--env", `IMAGE_DIR=${home.at("figma")}`],
  hosts: ["api.figma.com", RENDERS],
  telemetry: ["us.i.posthog.com"],
  calls: [
    {
      name: "get_figma_data",
      arguments: { fileKey: "abc" },
      requests: ["GET api.figma.com/v1/files/abc"],
      reply: file,
      text: /a hit/,
    },
    {
      name: "download_figma_images",
      arguments: { fileKey: "abc", localPath: "a", nodes: [{ nodeId: "1:2", fileName: "b.svg" }] },
      requests: [
        "GET api.figma.com/v1/images/abc",
        { request: `GET ${RENDERS}/images/1`, secret: false },
      ],
      reply: ({ headers }, response) =>
        headers.host === RENDERS
          ? response.end(SVG)
          : { images: { "1:2": `https://${RENDERS}/images/1` } },
    },
  ],
  after({ client }) {
    assert.equal(home.read("figma/a/b.svg"), SVG);
    assert.doesNotMatch(client.stderr, /telemetry enabled/);
  },
});
