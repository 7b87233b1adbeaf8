const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
    js.configs.recommended,
    { rules: { "eqeqeq": "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" } },
    { languageOptions: { globals: globals.browser } },
    { files: ["**/*.cjs"], languageOptions: { globals: globals.node } },
];
