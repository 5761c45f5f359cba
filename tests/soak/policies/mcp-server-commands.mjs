import assert from "node:assert/strict";

const run = (command, expected) => ({ name: "run_command", arguments: { command }, ...expected });

export default ({ home }) => ({
  options: ["--write", home.folder("project"), "--cwd", home.at("project")],
  hosts: ["www.example.com"],
  calls: [
    run("echo $((6*7)) | tee answer", { text: /42/ }),
    run("curl -fsS https://www.example.com/", { fails: true, blocked: [/ www\.example\.com/] }),
  ],
  after: () => assert.equal(home.read("project/answer"), "42\n"),
});
