// In a guest, with node -e: leaves the file "archive" with what is at the address.
const fs = require("node:fs");

const MAX_BYTES = 2 ** 31;
const MAX_REDIRECTS = 10;

/** @param {string} why */
function fail(why) {
  console.error(`The download failed: ${why}.`);
  process.exit(1);
}

/**
 * @param {URL} url
 * @param {number} redirects
 */
function download(url, redirects) {
  const client = url.protocol === "https:" ? require("node:https") : require("node:http");
  const request = client.get(url, { headers: { "user-agent": "fourwalls" } }, (reply) => {
    const { statusCode = 0, headers } = reply;
    if (statusCode >= 300 && statusCode < 400 && headers.location && redirects < MAX_REDIRECTS) {
      const next = new URL(headers.location, url);
      if (url.protocol === "https:" && next.protocol !== "https:") fail("a redirect left HTTPS");
      reply.destroy();
      return download(next, redirects + 1);
    }
    if (statusCode !== 200) fail(`${url.host} answered with status ${statusCode}`);
    let size = 0;
    reply.on("data", (bytes) => (size += bytes.length) > MAX_BYTES && fail("it is larger than 2G"));
    reply.on("error", (error) => fail(error.message));
    reply.pipe(fs.createWriteStream("archive"));
  });
  request.on("error", (error) => fail(error.message));
}

download(new URL(process.argv[1]), 0);
