import { createRequire } from "node:module";

// The repository's Node tools are installed once, for the end-to-end tests.
const require = createRequire(new URL("tests/e2e/", import.meta.url));
const js = require("@eslint/js");
const ts = require("typescript-eslint");

export default [
  { ignores: ["target", "**/dist"] },
  js.configs.recommended,
  { languageOptions: { globals: { AbortController: "readonly", console: "readonly", process: "readonly", URL: "readonly" } } },
  { files: ["crates/server/web/*.js"], rules: { "no-undef": "off" } }, // tsc knows the browser's globals.
  ...ts.config({
    files: ["hooks/typescript/src/**/*.ts", "crates/hosts/src/**/*.ts"],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: { "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }] },
  }),
  // Each client's plugin uses what this file declares.
  { files: ["crates/hosts/src/plugin/hook.ts"], rules: { "@typescript-eslint/no-unused-vars": "off" } },
];
