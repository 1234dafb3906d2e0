// The rules come from `.ci/run`'s own Node folder, so that the project needs no package.json.
import { createRequire } from "node:module";

const js = createRequire(`${process.env.NODE_PATH}/`)("@eslint/js");

// TypeScript checks names, and knows the browser's.
export default [js.configs.recommended, { rules: { "no-undef": "off" } }];
