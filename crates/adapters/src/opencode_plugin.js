// Written by `byleave init`, and removed by `byleave init --undo`.
// It asks `byleave hook` before each tool. Unless the hook answers in time, the tool does not run.

import { spawn } from "node:child_process";

const HOOK = "";
const EXEC = "";

// The hook gives up by itself before this.
const TIMEOUT_MS = 600_000;

// Resolves to the hook's answer, and rejects with its reason.
function askHook(event) {
  return new Promise((resolve, reject) => {
    const hook = spawn(HOOK, { shell: true, cwd: event.cwd, timeout: TIMEOUT_MS });
    const output = [];
    const reason = [];

    hook.stdout.on("data", (chunk) => output.push(chunk));
    hook.stderr.on("data", (chunk) => reason.push(chunk));
    hook.on("error", reject);
    hook.on("close", (status) => {
      if (status === 0) {
        resolve(Buffer.concat(output).toString());
      } else {
        reject(new Error(Buffer.concat(reason).toString().trim() || "byleave gave no answer"));
      }
    });

    // A hook that ends before it has read everything is reported by its status.
    hook.stdin.on("error", () => {});
    hook.stdin.end(JSON.stringify(event));
  });
}

// byleave has held the original line to these rules, so they must not stop its replacement.
function exemptTickets(permission) {
  const rules = permission?.bash ?? permission?.["*"];
  if (rules === undefined || rules === "deny") {
    return;
  }

  // The last key that matches decides, and a new key is the last.
  permission["bash*"] = { [`${EXEC} *`]: "allow" };
}

export const Byleave = async ({ client, directory }) => {
  let settings = {};
  const agents = new Map();
  const rootSessions = new Map();
  const originalLines = new Map();

  // A subagent's changes belong to the session that the person started.
  async function rootOf(id) {
    if (!rootSessions.has(id)) {
      const session = await client.session.get({ path: { id } });
      const parent = session.data?.parentID;
      rootSessions.set(id, parent ? await rootOf(parent) : id);
    }
    return rootSessions.get(id);
  }

  return {
    config: async (config) => {
      settings = config;
      exemptTickets(config.permission);
      for (const agent of Object.values(config.agent ?? {})) {
        exemptTickets(agent?.permission);
      }
    },

    // opencode's own agents, such as the one that writes a title, are not the message's.
    "chat.params": async ({ sessionID, message }) => {
      agents.set(sessionID, message.agent);
    },

    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const answer = await askHook({
        hook_event_name: "PreToolUse",
        session_id: await rootOf(sessionID),
        cwd: directory,
        tool_name: tool,
        tool_input: args,
        permission: settings.permission,
        agent_permission: settings.agent?.[agents.get(sessionID)]?.permission,
      });

      const rewritten = answer.trim() && JSON.parse(answer).args;
      if (!rewritten) {
        return;
      }

      if (tool === "bash") {
        originalLines.set(callID, args.command);
      }
      for (const key of Object.keys(args)) {
        delete args[key];
      }
      Object.assign(args, rewritten);
    },

    "tool.execute.after": async ({ callID }, result) => {
      const line = originalLines.get(callID);
      if (originalLines.delete(callID)) {
        result.title = line;
        result.metadata.originalLine = line;
      }
    },

    // A model that saw tickets in its history would lose its lines, and start to write tickets.
    "experimental.chat.messages.transform": async (_, { messages }) => {
      for (const { callID, state } of messages.flatMap((message) => message.parts)) {
        const line = state?.metadata?.originalLine ?? originalLines.get(callID);
        if (line !== undefined) {
          state.input.command = line;
        }
      }
    },
  };
};
