#!/usr/bin/env node
// Runs the binary from the platform package that npm chose among the optional dependencies.
"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");

const platformPackage = `byleave-${process.platform}-${process.arch}`;
const isWindows = process.platform === "win32";
const args = process.argv.slice(2);

function fail(message) {
  console.error(`error: ${message}`);
  process.exit(2);
}

let binary;
try {
  binary = require.resolve(`${platformPackage}/byleave${isWindows ? ".exe" : ""}`);
} catch {
  fail(`${platformPackage} is not installed. Install byleave again without --omit=optional, or build it with cargo.`);
}

// Where Node can, it makes way, so that no idle process stays between a client and byleave.
if (process.execve && !isWindows) {
  // Some versions of Node pass no environment at all unless they are given one.
  process.execve(binary, [binary, ...args], process.env);
}

const child = spawn(binary, args, { stdio: "inherit" });
for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) {
  process.on(signal, () => child.kill(signal));
}
child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`));
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
