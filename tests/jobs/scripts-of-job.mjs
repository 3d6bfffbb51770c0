// Prints the scripts of a GitHub or GitLab job as one, each in a shell of its own.

import { readFileSync } from "node:fs";

import { parse } from "yaml";

const { jobs, hotdiff } = parse(readFileSync(process.argv[2], "utf8"));
const scripts = jobs ? jobs.performance.steps.flatMap((step) => step.run ?? []) : hotdiff.script;
console.log(scripts.map((script) => `(\n${script})`).join("\n"));
