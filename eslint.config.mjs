import js from "@eslint/js";

export default [
  js.configs.recommended,
  // The page's scripts share one scope, and tsc checks their names.
  { rules: { "no-undef": "off" } },
  { files: ["crates/**/*.js"], languageOptions: { sourceType: "script" }, rules: { "no-unused-vars": ["error", { vars: "local" }] } },
];
