export default ({ home }) => {
  const path = home.write("papers/a.txt", "granted words");
  const folder = home.at("papers");
  const call = (name, given, text) => ({ name, arguments: given, text });
  return {
    options: ["--read", folder],
    args: [folder],
    hidden: ["write_file", "edit_file", "create_directory", "move_file"],
    everyTool: true,
    calls: [
      call("read_file", { path }, /granted words/),
      call("read_text_file", { path }, /granted words/),
      call("read_media_file", { path: home.write("papers/b.png", "picture") }),
      call("read_multiple_files", { paths: [path] }, /granted words/),
      call("list_directory", { path: folder }, /a\.txt/),
      call("list_directory_with_sizes", { path: folder }, /a\.txt/),
      call("directory_tree", { path: folder }, /a\.txt/),
      call("search_files", { path: folder, pattern: "*.txt" }, /a\.txt/),
      call("get_file_info", { path }, /size: 13/),
      call("list_allowed_directories", {}, /papers/),
    ],
  };
};
