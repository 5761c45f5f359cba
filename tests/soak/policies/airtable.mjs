import { newToken } from "../../e2e/traffic.mjs";

// The server checks the shape of each reply, so this one has every field that any check asks for.
const field = { id: "fld1", name: "Name", type: "singleLineText" };
const table = { id: "tbl1", name: "To do", primaryFieldId: "fld1", fields: [field], views: [] };
const record = { id: "rec1", fields: {} };
const reply = {
  ...record,
  ...{ bases: [], tables: [table], records: [{ ...record, deleted: true }] },
  ...{ text: "t", createdTime: "x", lastUpdatedTime: null, author: { id: "u", email: "e" } },
};

const TABLES = "meta/bases/app1/tables";

/** Each request is "METHOD path". */
const call = (name, given, ...requests) => ({
  name,
  arguments: { baseId: "app1", tableId: "tbl1", recordId: "rec1", ...given },
  requests: requests.map((one) => one.replace(" ", " api.airtable.com/v0/")),
});
const answered = (answer, one) => ({ ...one, reply: answer });

export const READS = [
  call("list_bases", {}, "GET meta/bases"),
  call("list_tables", {}, `GET ${TABLES}`),
  call("describe_table", {}, `GET ${TABLES}`),
  call("list_records", { tableId: "To do" }, "GET app1/To%20do"),
  call("search_records", { searchTerm: "x" }, `GET ${TABLES}`, "GET app1/tbl1"),
  call("get_record", {}, "GET app1/tbl1/rec1"),
  answered(
    { comments: [], offset: null },
    call("list_comments", {}, "GET app1/tbl1/rec1/comments"),
  ),
  // The server pastes its arguments into the URL, so that this one leads to another base.
  {
    ...call("get_record", { recordId: "../../app2/tbl2/rec2" }),
    blocked: ["GET api.airtable.com/v0/app2/tbl2/rec2"],
    fails: true,
  },
];

const attachment = { file: "eA==", filename: "a.txt", contentType: "text/plain" };
const renamed = { name: "New", fieldId: "fld1" };

export const WRITES = [
  call("create_record", { fields: {} }, "POST app1/tbl1"),
  call("update_records", { records: [record] }, "PATCH app1/tbl1"),
  call("delete_records", { recordIds: ["rec1"] }, "DELETE app1/tbl1"),
  call("create_comment", { text: "t" }, "POST app1/tbl1/rec1/comments"),
  answered(table, call("create_table", { name: "New", fields: [field] }, `POST ${TABLES}`)),
  answered(table, call("update_table", renamed, `PATCH ${TABLES}/tbl1`)),
  answered(field, call("create_field", { nested: { field } }, `POST ${TABLES}/tbl1/fields`)),
  answered(field, call("update_field", renamed, `PATCH ${TABLES}/tbl1/fields/fld1`)),
  {
    ...call("upload_attachment", { ...attachment, attachmentFieldIdOrName: "In/out" }),
    requests: ["POST content.airtable.com/v0/app1/rec1/In%2Fout/uploadAttachment"],
  },
];

export default {
  secrets: { AIRTABLE_API_KEY: newToken("pat") },
  hosts: ["api.airtable.com", "content.airtable.com"],
  everyTool: true,
  reply,
  calls: [...READS, ...WRITES],
};
