import { newToken } from "../../e2e/traffic.mjs";

// The server checks the shape of most replies, so these have every field that it asks for.
const strings = (names) => Object.fromEntries(names.split(" ").map((name) => [name, "x"]));
const user = { id: 1, ...strings("login node_id avatar_url url html_url type") };
const author = strings("name email date");
const repository = {
  ...{ id: 1, private: false, fork: false, owner: user },
  ...strings("node_id name full_name html_url description url created_at updated_at pushed_at"),
  ...strings("git_url ssh_url clone_url default_branch"),
};
const file = {
  ...{ size: 1, _links: strings("self git html") },
  ...strings("name path sha url html_url git_url download_url type"),
};
const commit = {
  ...{ author, committer: author, tree: strings("sha url"), parents: [] },
  ...strings("sha node_id url html_url message"),
};
const reference = { ...strings("ref node_id url"), object: strings("sha type url") };
const tree = { ...strings("sha url"), tree: [], truncated: false };
const side = { ...strings("label ref"), sha: "c0ffee", user, repo: repository };
const pull = {
  ...{ id: 1, number: 7, locked: false, user, assignee: null, head: side, base: side },
  ...{ assignees: [], requested_reviewers: [], labels: [] },
  ...strings("url node_id html_url diff_url patch_url issue_url state title body created_at"),
  ...strings("updated_at closed_at merged_at merge_commit_sha"),
};
const review = {
  ...{ id: 1, user, state: "COMMENTED" },
  ...strings("node_id body html_url pull_request_url commit_id submitted_at author_association"),
};
const status = { state: "success", statuses: [], sha: "c0ffee", total_count: 0 };

const SITE = "/repos/acme/site";

/** A call about acme/site. Each request is "METHOD /path" beneath it, with the mock's reply. */
function call(name, given, replies) {
  const full = (request) => request.replace(" ", ` api.github.com${SITE}`);
  const find = ({ method, url }) =>
    Object.keys(replies).find((key) => `${method} ${url}`.startsWith(key.replace(" ", ` ${SITE}`)));
  return {
    name,
    arguments: { owner: "acme", repo: "site", ...given },
    requests: Object.keys(replies).map(full),
    reply: (request, response) => replies[find(request)] ?? response.writeHead(404).end(),
  };
}

const search = (what, key) => ({
  name: `search_${what}`,
  arguments: { [key]: "c++ & more repo:acme/site" },
  requests: [`GET api.github.com/search/${what}`],
  reply: { total_count: 0, incomplete_results: false, items: [] },
});

const seven = { issue_number: 7, pull_number: 7 };

export const READS = [
  call("get_file_contents", { path: "docs/a é.md" }, { "GET /contents/docs/a%20%C3%A9.md": file }),
  call("get_file_contents", { path: "", branch: "a/b" }, { "GET /contents/?ref=a/b": [] }),
  call("get_file_contents", { path: "docs/" }, { "GET /contents/docs/": [] }),
  call("list_commits", { sha: "main" }, { "GET /commits": [] }),
  call("list_issues", { state: "all" }, { "GET /issues": [] }),
  call("get_issue", seven, { "GET /issues/7": {} }),
  call("list_pull_requests", {}, { "GET /pulls": [pull] }),
  call("get_pull_request", seven, { "GET /pulls/7": pull }),
  call("get_pull_request_files", seven, { "GET /pulls/7/files": [] }),
  call("get_pull_request_comments", seven, { "GET /pulls/7/comments": [] }),
  call("get_pull_request_reviews", seven, { "GET /pulls/7/reviews": [review] }),
  call("get_pull_request_status", seven, {
    "GET /pulls/7": pull,
    "GET /commits/c0ffee/status": status,
  }),
  search("repositories", "query"),
  ...["code", "issues", "users"].map((what) => search(what, "q")),
  // The server pastes its arguments into the URL, so that this one leads to another repository.
  {
    ...call("get_file_contents", { path: "../../private/contents/keys" }, {}),
    blocked: ["GET api.github.com/repos/acme/private/contents/keys"],
    fails: true,
  },
];

const change = { branch: "fix/typo", message: "m" };
const content = { path: "docs/a.md", content: "c" };

export const WRITES = [
  call(
    "create_or_update_file",
    { ...change, ...content },
    { "GET /contents/docs/a.md": file, "PUT /contents/docs/a.md": { content: file, commit } },
  ),
  call(
    "push_files",
    { ...change, files: [content] },
    {
      "GET /git/refs/heads/fix/typo": reference,
      "POST /git/trees": tree,
      "POST /git/commits": commit,
      "PATCH /git/refs/heads/fix/typo": reference,
    },
  ),
  call(
    "create_branch",
    { branch: "new", from_branch: "fix/typo" },
    { "GET /git/refs/heads/fix/typo": reference, "POST /git/refs": reference },
  ),
  call("create_branch", change, {
    "GET /git/refs/heads/main": null,
    "GET /git/refs/heads/master": reference,
    "POST /git/refs": reference,
  }),
  {
    name: "create_repository",
    arguments: { name: "new" },
    requests: ["POST api.github.com/user/repos"],
    reply: repository,
  },
  call(
    "fork_repository",
    { organization: "labs" },
    { "POST /forks": { ...repository, parent: repository, source: repository } },
  ),
  call("create_issue", { title: "t" }, { "POST /issues": {} }),
  call("update_issue", { ...seven, state: "closed" }, { "PATCH /issues/7": {} }),
  call("add_issue_comment", { ...seven, body: "b" }, { "POST /issues/7/comments": {} }),
  call("create_pull_request", { title: "t", head: "a", base: "b" }, { "POST /pulls": pull }),
  call(
    "create_pull_request_review",
    { ...seven, body: "b", event: "COMMENT" },
    { "POST /pulls/7/reviews": review },
  ),
  call("update_pull_request_branch", seven, { "PUT /pulls/7/update-branch": {} }),
  call("merge_pull_request", seven, { "PUT /pulls/7/merge": {} }),
];

export default {
  secrets: { GITHUB_PERSONAL_ACCESS_TOKEN: newToken("ghp_") },
  hosts: ["api.github.com"],
  everyTool: true,
  calls: [...READS, ...WRITES],
};
