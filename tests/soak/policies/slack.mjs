import { newToken } from "../../e2e/traffic.mjs";

const call = (name, given, method, target) => ({
  name: `slack_${name}`,
  arguments: given,
  requests: [`${method} slack.com/api/${target}`],
  text: /from the mock/,
});
const thread = { channel_id: "C1", thread_ts: "17.5" };

export const READS = [
  call("list_channels", {}, "GET", "conversations.list"),
  call("get_channel_history", thread, "GET", "conversations.history?channel=C1&limit=10"),
  call("get_thread_replies", thread, "GET", "conversations.replies?channel=C1&ts=17.5"),
  call("get_users", {}, "GET", "users.list?limit=100&team_id=T1"),
  call("get_user_profile", { user_id: "U1" }, "GET", "users.profile.get"),
];

export const WRITES = [
  call("post_message", { ...thread, text: "hi" }, "POST", "chat.postMessage"),
  call("reply_to_thread", { ...thread, text: "hi" }, "POST", "chat.postMessage"),
  call("add_reaction", { ...thread, timestamp: "17.5", reaction: "eyes" }, "POST", "reactions.add"),
];

/** Slack's answer leads on to a request that the call does not name. */
export const REDIRECTED = {
  ...READS[1],
  reply: (request, response) =>
    response.writeHead(302, { location: "/api/conversations.history?channel=C2" }).end(),
  blocked: ["GET slack.com/api/conversations.history?channel=C2"],
  text: undefined,
};

export default {
  secrets: { SLACK_BOT_TOKEN: newToken("xoxb-") },
  options: ["--env", "SLACK_TEAM_ID=T1"],
  hosts: ["slack.com"],
  reply: { ok: true, channel: { name: "from the mock" } },
  everyTool: true,
  calls: [...READS, ...WRITES, REDIRECTED],
};
