#!/usr/bin/env node
// Starts the native program. `init` writes that program's own path into git's hooks, so they do not come here.

const { spawnSync } = require("node:child_process");

/** @returns {string} */
function nativeProgram() {
  const name = `git-anchors-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/git-anchors`);
  } catch {
    console.error(`The package ${name} is missing. Install git-anchors again, with its optional dependencies.`);
    console.error("There are builds for macOS and for Linux with glibc, on x64 and arm64.");
    return process.exit(3);
  }
}

const result = spawnSync(nativeProgram(), process.argv.slice(2), { stdio: "inherit" });
if (result.error) throw result.error;
if (result.signal) process.kill(process.pid, result.signal);
process.exit(result.status ?? 3);
