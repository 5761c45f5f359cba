import { newToken } from "../../e2e/traffic.mjs";

// The server checks the shape of each reply, so this one has every field that any check asks for.
const strings = (names) => Object.fromEntries(names.split(" ").map((name) => [name, "x"]));
const user = { id: 1, ...strings("username name avatar_url web_url state") };
const project = {
  ...{ id: 1, owner: user },
  ...strings("name path_with_namespace visibility web_url description ssh_url_to_repo"),
  ...strings("http_url_to_repo created_at last_activity_at default_branch"),
};
const reply = {
  ...project,
  ...{ iid: 1, project_id: 1, size: 1, author: user, assignees: [], labels: [], milestone: null },
  ...{ diff_refs: null, forked_from_project: project, commit: strings("id web_url") },
  ...strings("file_name file_path encoding content content_sha256 ref blob_id last_commit_id"),
  ...strings("title state updated_at closed_at merged_at merge_commit_sha"),
  ...strings("source_branch target_branch"),
};
const commit = {
  parent_ids: [],
  ...strings("id short_id title author_name author_email authored_date committer_name"),
  ...strings("committer_email committed_date web_url"),
};

const PROJECTS = "gitlab.com/api/v4/projects";
const FILE = "/repository/files/docs%2Fa%20b.md";
const file = { file_path: "docs/a b.md", content: "c" };
const change = { branch: "fix/typo", commit_message: "m" };

/** A call about acme/web/site. Each request is "METHOD /path" beneath it. */
const call = (name, given, ...requests) => ({
  name,
  arguments: { project_id: "acme/web/site", ...given },
  requests: requests.map((one) => one.replace(" ", ` ${PROJECTS}/acme%2Fweb%2Fsite`)),
});

export const READS = [
  call("get_file_contents", file, `GET ${FILE}`),
  {
    ...call("get_file_contents", { ...file, project_id: "42" }),
    requests: [`GET ${PROJECTS}/42${FILE}`],
  },
  {
    name: "search_repositories",
    arguments: { search: "a & b" },
    requests: [`GET ${PROJECTS}`],
    reply: [project],
  },
];

export const WRITES = [
  {
    ...call("create_or_update_file", { ...file, ...change }, `GET ${FILE}`, `PUT ${FILE}`),
    reply: ({ method }) => (method === "GET" ? reply : strings("file_path branch commit_id")),
  },
  {
    ...call("push_files", { ...change, files: [file] }, "POST /repository/commits"),
    reply: commit,
  },
  call("create_branch", change, "POST /repository/branches"),
  call("create_issue", { title: "t" }, "POST /issues"),
  call(
    "create_merge_request",
    { title: "t", source_branch: "a", target_branch: "b" },
    "POST /merge_requests",
  ),
  call("fork_repository", { namespace: "labs" }, "POST /fork"),
  { name: "create_repository", arguments: { name: "new" }, requests: [`POST ${PROJECTS}`] },
];

export default {
  secrets: { GITLAB_PERSONAL_ACCESS_TOKEN: newToken("glpat-") },
  hosts: ["gitlab.com"],
  everyTool: true,
  reply,
  calls: [...READS, ...WRITES],
};
