import assert from "node:assert/strict";

const PAGE = "<html><body><h1>A heading</h1><p>Some words.</p></body></html>";

export default () => {
  const conda = process.env.FOURWALLS_TEST_CONDA ?? assert.fail("run this with scripts/interop");
  return {
    command: [`${conda}/bin/mcp-server-fetch`],
    // An `npm install` during the call would arrive at the mock too.
    hosts: ["www.example.com", "registry.npmjs.org"],
    reply: ({ url }, response) =>
      response.writeHead(200, { "content-type": "text/html" }).end(url === "/a" ? PAGE : ""),
    everyTool: true,
    calls: [
      {
        name: "fetch",
        arguments: { url: "https://www.example.com/a" },
        requests: ["GET www.example.com/robots.txt", "GET www.example.com/a"],
        text: /# A heading/,
      },
    ],
  };
};
