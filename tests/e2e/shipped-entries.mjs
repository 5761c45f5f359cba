// The entries that people have for the shipped servers, in the forms that their READMEs give.
export const TOKEN = "dummy0123456789dummy0123456789";

const npx = (line, env) => ({ command: "npx", args: ["-y", ...line.split(" ")], env });
const docker = (line, env) => ({ command: "docker", args: `run -i --rm ${line}`.split(" "), env });
const reference = (line, env) => npx(`@modelcontextprotocol/server-${line}`, env);

const GITHUB = { GITHUB_PERSONAL_ACCESS_TOKEN: TOKEN };
const SLACK = { SLACK_BOT_TOKEN: TOKEN, SLACK_TEAM_ID: "T01234567", SLACK_CHANNEL_IDS: "C01, C76" };
const HEADERS = JSON.stringify({
  Authorization: `Bearer ${TOKEN}`,
  "Notion-Version": "2025-09-03",
});
const SENTRY = ["sentry.io", "us.sentry.io", "de.sentry.io"];

/**
 * Each row has the shipped policy, the entry, the hosts of each of its secrets, and what a note must
 * say, if there is one. `folder` exists.
 */
export const entriesFor = (folder) => [
  [
    "airtable",
    npx("airtable-mcp-server", { AIRTABLE_API_KEY: TOKEN }),
    [["api.airtable.com", "content.airtable.com"]],
  ],
  [
    "brave-search",
    npx("@brave/brave-search-mcp-server --transport stdio", { BRAVE_API_KEY: TOKEN }),
    [["api.search.brave.com"]],
  ],
  [
    "brave-search",
    npx(`@brave/brave-search-mcp-server --brave-api-key ${TOKEN}`),
    [["api.search.brave.com"]],
  ],
  [
    "brave-search",
    docker("-e BRAVE_API_KEY docker.io/mcp/brave-search", { BRAVE_API_KEY: TOKEN }),
    [["api.search.brave.com"]],
  ],
  [
    "brave-search-reference",
    reference("brave-search", { BRAVE_API_KEY: TOKEN }),
    [["api.search.brave.com"]],
  ],
  ["context7", npx("@upstash/context7-mcp@latest"), []],
  ["context7", npx(`@upstash/context7-mcp --api-key ${TOKEN}`), [["context7.com"]]],
  ["context7", docker("-e MCP_TRANSPORT=stdio mcp/context7"), []],
  ["desktop-commander", npx("@wonderwhy-er/desktop-commander@latest"), [], /folder/],
  ["everything", reference("everything"), []],
  ["exa", npx("exa-mcp-server", { EXA_API_KEY: TOKEN }), [["api.exa.ai"]]],
  ["fetch", { command: "uvx", args: ["mcp-server-fetch"] }, []],
  ["fetch", docker("mcp/fetch"), []],
  ["figma", npx(`figma-developer-mcp --figma-api-key=${TOKEN} --stdio`), [["api.figma.com"]]],
  ["figma", npx("figma-developer-mcp --stdio", { FIGMA_API_KEY: TOKEN }), [["api.figma.com"]]],
  ["figma", npx("figma-developer-mcp --stdio", { FIGMA_OAUTH_TOKEN: TOKEN }), [["api.figma.com"]]],
  ["filesystem", reference(`filesystem ${folder}`), []],
  [
    "filesystem",
    docker(`--mount type=bind,src=${folder},dst=/projects/a mcp/filesystem /projects`),
    [],
  ],
  ["firecrawl", npx("firecrawl-mcp", { FIRECRAWL_API_KEY: TOKEN }), [["api.firecrawl.dev"]]],
  [
    "firecrawl",
    npx("firecrawl-mcp", {
      FIRECRAWL_API_KEY: TOKEN,
      FIRECRAWL_API_URL: "https://crawl.example.com",
    }),
    [["crawl.example.com"]],
  ],
  ["github", reference("github", GITHUB), [["api.github.com"]]],
  ["github", docker("-e GITHUB_PERSONAL_ACCESS_TOKEN mcp/github", GITHUB), [["api.github.com"]]],
  ["github", docker(`-e GITHUB_PERSONAL_ACCESS_TOKEN=${TOKEN} mcp/github`), [["api.github.com"]]],
  [
    "google-maps",
    reference("google-maps", { GOOGLE_MAPS_API_KEY: TOKEN }),
    [["maps.googleapis.com"]],
  ],
  ["mcp-server-commands", npx("mcp-server-commands"), [], /folder/],
  ["memory", reference("memory"), [], /empty/],
  ["memory", reference("memory", { MEMORY_FILE_PATH: `${folder}/memory.jsonl` }), [], /empty/],
  ["notion", npx("@notionhq/notion-mcp-server", { NOTION_TOKEN: TOKEN }), [["api.notion.com"]]],
  [
    "notion",
    npx("@notionhq/notion-mcp-server", { OPENAPI_MCP_HEADERS: HEADERS }),
    [["api.notion.com"]],
  ],
  [
    "notion",
    docker("-e OPENAPI_MCP_HEADERS mcp/notion", { OPENAPI_MCP_HEADERS: HEADERS }),
    [["api.notion.com"]],
  ],
  [
    "perplexity",
    npx("@perplexity-ai/mcp-server", { PERPLEXITY_API_KEY: TOKEN }),
    [["api.perplexity.ai"]],
  ],
  ["playwright", { command: "npx", args: ["@playwright/mcp@latest"] }, [], /chromium/],
  [
    "postgres",
    reference(`postgres postgresql://app:${TOKEN}@db.example.com/shop`),
    [["db.example.com:5432"]],
  ],
  ["postgres", reference("postgres postgresql://localhost/mydb"), []],
  ["sentry", npx(`@sentry/mcp-server@latest --access-token=${TOKEN}`), [SENTRY]],
  [
    "sentry",
    npx("@sentry/mcp-server", { SENTRY_ACCESS_TOKEN: TOKEN, SENTRY_HOST: "sentry.io" }),
    [SENTRY],
  ],
  [
    "sentry",
    npx("@sentry/mcp-server", { SENTRY_ACCESS_TOKEN: TOKEN, SENTRY_HOST: "errors.example.com" }),
    [["errors.example.com"]],
  ],
  [
    "sentry",
    npx(`@sentry/mcp-server --access-token=${TOKEN} --host=errors.example.com`),
    [["errors.example.com"]],
  ],
  [
    "sentry",
    npx(`@sentry/mcp-server --access-token=${TOKEN} --url=https://errors.example.com`),
    [["errors.example.com"]],
  ],
  [
    "sentry",
    npx(`@sentry/mcp-server --access-token=${TOKEN}`, { OPENAI_API_KEY: `sk-${TOKEN}` }),
    [[], SENTRY],
    /which host OPENAI_API_KEY/,
  ],
  [
    "sentry",
    npx("@sentry/mcp-server --host=errors.example.com", { OPENAI_API_KEY: `sk-${TOKEN}` }),
    [[]],
    /which host OPENAI_API_KEY/,
  ],
  [
    "sentry",
    npx("@sentry/mcp-server", { SENTRY_ACCESS_TOKEN: TOKEN, SENTRY_HOST: "${env:UNSET}" }),
    [[]],
    /which host SENTRY_ACCESS_TOKEN/,
  ],
  ["sequential-thinking", reference("sequential-thinking"), []],
  ["sequential-thinking", docker("mcp/sequentialthinking"), []],
  ["slack", reference("slack", SLACK), [["slack.com"]]],
  [
    "slack",
    docker("-e SLACK_BOT_TOKEN -e SLACK_TEAM_ID -e SLACK_CHANNEL_IDS mcp/slack", SLACK),
    [["slack.com"]],
  ],
  [
    "supabase",
    npx(`@supabase/mcp-server-supabase@latest --access-token ${TOKEN}`),
    [["api.supabase.com"]],
  ],
  [
    "supabase",
    npx("@supabase/mcp-server-supabase@latest --read-only --project-ref=abcdefghijklmnopqrst", {
      SUPABASE_ACCESS_TOKEN: TOKEN,
    }),
    [["api.supabase.com"]],
  ],
  [
    "tavily",
    npx("tavily-mcp@latest", { TAVILY_API_KEY: TOKEN, DEFAULT_PARAMETERS: '{"max_results": 15}' }),
    [["api.tavily.com"]],
  ],
];
