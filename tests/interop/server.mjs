// A server on the official SDK that speaks both eras.
import { McpServer, acceptedContent, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const say = (text) => ({ content: [{ type: "text", text }] });

serveStdio(() => {
  const server = new McpServer({ name: "interop", version: "1.0.0" });
  let cancelled = 0;

  server.registerTool("echo", { inputSchema: z.object({ text: z.string() }) }, ({ text }) =>
    say(text),
  );

  server.registerTool("greet", {}, ({ mcpReq }) => {
    const requestedSchema = z.object({ name: z.string() });
    const answer = acceptedContent(mcpReq.inputResponses, "who", requestedSchema);
    if (answer) return say(`hello ${answer.name}`);
    const who = inputRequired.elicit({ message: "Who are you?", requestedSchema });
    return inputRequired({ inputRequests: { who } });
  });

  server.registerTool("wait", {}, async ({ mcpReq }) => {
    const aborted = new Promise((resolve) => mcpReq.signal.addEventListener("abort", resolve));
    const params = { progressToken: mcpReq._meta.progressToken, progress: 1, total: 2 };
    await mcpReq.notify({ method: "notifications/progress", params });
    await aborted;
    cancelled++;
    return say("too late");
  });

  server.registerTool("cancelled", {}, () => say(String(cancelled)));
  return server;
});
