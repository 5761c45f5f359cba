const thought = { thought: "First", thoughtNumber: 1, totalThoughts: 2, nextThoughtNeeded: true };

export default {
  everyTool: true,
  calls: [{ name: "sequentialthinking", arguments: thought, text: /"thoughtHistoryLength": 1/ }],
};
