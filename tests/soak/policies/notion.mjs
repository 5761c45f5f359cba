import { newToken } from "../../e2e/traffic.mjs";

const ID = "1429989f-e8ac-4eff-bc8f-57f56486db54";

/** A call whose request is "METHOD path". Each {name} in the path is an argument. */
function call(name, request, given = {}) {
  const ids = [...request.matchAll(/{(\w+)}/g)].map(([, key]) => [key, ID]);
  return {
    name: `API-${name}`,
    arguments: { ...Object.fromEntries(ids), ...given },
    requests: [request.replace(" ", " api.notion.com/v1/").replace(/{\w+}/g, ID)],
    text: /from the mock/,
  };
}

const parent = { page_id: ID };

export const READS = [
  call("get-user", "GET users/{user_id}"),
  call("get-users", "GET users"),
  call("get-self", "GET users/me"),
  call("post-search", "POST search", { query: "q" }),
  call("get-block-children", "GET blocks/{block_id}/children"),
  call("retrieve-a-block", "GET blocks/{block_id}"),
  call("retrieve-a-page", "GET pages/{page_id}"),
  call("retrieve-a-page-property", "GET pages/{page_id}/properties/{property_id}"),
  call("retrieve-page-markdown", "GET pages/{page_id}/markdown"),
  call("retrieve-a-comment", "GET comments?block_id={block_id}"),
  call("query-data-source", "POST data_sources/{data_source_id}/query"),
  call("retrieve-a-data-source", "GET data_sources/{data_source_id}"),
  call("list-data-source-templates", "GET data_sources/{data_source_id}/templates"),
  call("retrieve-a-database", "GET databases/{database_id}"),
];

export const WRITES = [
  call("patch-block-children", "PATCH blocks/{block_id}/children", { children: [] }),
  call("update-a-block", "PATCH blocks/{block_id}", { archived: true }),
  call("delete-a-block", "DELETE blocks/{block_id}"),
  call("patch-page", "PATCH pages/{page_id}", { archived: true }),
  call("post-page", "POST pages", { parent, properties: {} }),
  call("move-page", "POST pages/{page_id}/move", { parent }),
  call("update-page-markdown", "PATCH pages/{page_id}/markdown", { type: "replace_content" }),
  call("create-a-comment", "POST comments", { parent, rich_text: [] }),
  call("update-a-data-source", "PATCH data_sources/{data_source_id}", { title: [] }),
  call("create-a-data-source", "POST data_sources", { parent, properties: {} }),
];

export default {
  secrets: { NOTION_TOKEN: newToken("ntn_") },
  hosts: ["api.notion.com"],
  everyTool: true,
  reply: { note: "from the mock" },
  calls: [...READS, ...WRITES],
};
