import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build/"] },
  js.configs.recommended,
  {
    // What Node 18 understands.
    languageOptions: { ecmaVersion: 2023, globals: globals.node },
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-throw-literal": "error",
      "no-unused-vars": ["error", { ignoreRestSiblings: true }],
      // Tests of terminal escaping look for control characters.
      "no-control-regex": "off",
    },
  },
];
