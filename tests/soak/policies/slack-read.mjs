import full, { READS, REDIRECTED, WRITES } from "./slack.mjs";

// With a list of channels, the server asks for each.
const listed = { ...READS[0], requests: ["GET slack.com/api/conversations.info?channel=C1"] };

export default {
  ...full,
  options: [...full.options, "--env", "SLACK_CHANNEL_IDS=C1"],
  calls: [listed, ...READS.slice(1), REDIRECTED],
  hidden: WRITES.map(({ name }) => name),
};
