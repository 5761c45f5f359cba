import assert from "node:assert/strict";

export default ({ home }) => {
  const note = home.write("notes/a.txt", "granted words");
  const diary = home.write("diary.txt", "private words");
  return {
    options: ["--write", home.at("notes")],
    // The server itself would allow the diary.
    args: [home.path],
    calls: [
      { name: "read_text_file", arguments: { path: note }, text: /granted words/ },
      { name: "read_text_file", arguments: { path: diary }, fails: true, text: /ENOENT/ },
      { name: "write_file", arguments: { path: note, content: "new words" } },
    ],
    after: () => assert.equal(home.read("notes/a.txt"), "new words"),
  };
};
