//! Running one PreToolUse hook. Whatever goes wrong with it stops the call.

use std::collections::BTreeMap;
use std::process::Stdio;

use byleave_auth::{OWN_VARIABLES, Vault, web};
use byleave_policy::{Hook, HookAction, Opinion, Verdict};
use byleave_wire::{Json, MAX_MESSAGE_BYTES};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

const BLOCKING_EXIT: i32 = 2;
const MAX_REASON_BYTES: u64 = 16 << 10;

// All that an answer may hold. Any other key may be a refusal or a rewrite in another client's words, or a misspelt one.
const KEYS: [&str; 8] = [
    "hookSpecificOutput",
    "continue",
    "stopReason",
    "decision",
    "reason",
    "systemMessage",
    "suppressOutput",
    "terminalSequence",
];
const SPECIFIC_KEYS: [&str; 5] = [
    "hookEventName",
    "permissionDecision",
    "permissionDecisionReason",
    "updatedInput",
    "additionalContext",
];

#[derive(Default)]
pub struct Said {
    pub opinion: Option<Opinion>,
    /// Arguments that replace the call's.
    pub rewrite: Option<Json>,
}

/// The error is why the call must stop.
pub async fn run(hook: &Hook, input: &Json, vault: &Vault) -> Result<Said, String> {
    let running = async {
        match &hook.action {
            HookAction::Command(words) => run_command(hook, words, input).await,
            HookAction::Url { url, headers } => post(url, headers, input, vault).await,
        }
    };
    let timed_out = |_| Err(format!("timed out after {:?}", hook.timeout));
    let output = tokio::time::timeout(hook.timeout, running)
        .await
        .unwrap_or_else(timed_out);
    output
        .and_then(|output| read_output(hook, output))
        .map_err(|what| format!("the hook at {} {what}", hook.origin))
}

async fn run_command(hook: &Hook, words: &[String], input: &Json) -> Result<Vec<u8>, String> {
    let (program, args) = words.split_first().ok_or("has no command")?;
    let mut command = Command::new(if program.contains('/') {
        hook.folder.join(program)
    } else {
        program.into()
    });
    command.args(args).current_dir(&hook.folder);
    // Scripts that were written for Claude Code find the project by this.
    command.envs(
        input
            .get_str("cwd")
            .map(|project| ("CLAUDE_PROJECT_DIR", project.into_owned())),
    );
    for own in OWN_VARIABLES {
        command.env_remove(own);
    }
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    let mut group =
        Group::spawn(&mut command).map_err(|error| format!("could not be started: {error}"))?;
    let (stdin, stdout, stderr) = (
        group.0.stdin.take(),
        group.0.stdout.take(),
        group.0.stderr.take(),
    );
    let feed = async move {
        // A hook need not read its input.
        let _ = stdin?.write_all(input.bytes()).await;
        Some(())
    };
    let (_, stdout, stderr) = tokio::join!(
        feed,
        read_up_to(stdout, MAX_MESSAGE_BYTES as u64 + 1),
        read_up_to(stderr, MAX_REASON_BYTES)
    );
    let status = group
        .0
        .wait()
        .await
        .map_err(|error| format!("failed: {error}"))?;
    let (stdout, stderr) = (stdout?, stderr?);
    let stderr = String::from_utf8_lossy(&stderr);
    match status.code() {
        Some(0) => Ok(stdout),
        Some(BLOCKING_EXIT) => {
            let said = Json::parse(stdout).ok().and_then(|output| reason(&output));
            Err(format!(
                "blocked it: {}",
                said.as_deref().unwrap_or(stderr.trim())
            ))
        }
        _ => Err(format!("failed ({status}) {}", stderr.trim())),
    }
}

/// Reads to the end, and keeps the start.
async fn read_up_to(pipe: Option<impl AsyncRead + Unpin>, limit: u64) -> Result<Vec<u8>, String> {
    let (mut pipe, mut kept) = (pipe.ok_or("has no output")?, Vec::new());
    let reading = async {
        (&mut pipe).take(limit).read_to_end(&mut kept).await?;
        tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await
    };
    reading.await.map_err(|error| format!("failed: {error}"))?;
    Ok(kept)
}

async fn post(
    url: &str,
    headers: &BTreeMap<String, String>,
    input: &Json,
    vault: &Vault,
) -> Result<Vec<u8>, String> {
    let (vault, url, headers) = (vault.clone(), url.to_owned(), headers.clone());
    let building = tokio::task::spawn_blocking(move || {
        let expand = |text: &str| {
            vault
                .expand(text)
                .map(|expanded| expanded.value)
                .map_err(|error| error.to_string())
        };
        let url = url::Url::parse(expand(&url)?.expose()).map_err(|error| error.to_string())?;
        let request = web::client_for(&url)
            .map_err(|error| error.to_string())?
            .post(url);
        headers.iter().try_fold(request, |request, (name, value)| {
            Ok::<_, String>(request.header(name, expand(value)?.expose()))
        })
    });
    let request = building
        .await
        .map_err(|error| error.to_string())
        .flatten()
        .map_err(|cause| format!("could not be called: {cause}"))?;
    let failed = |error: reqwest::Error| format!("failed: {}", error.without_url());
    let mut response = request
        .header("content-type", "application/json")
        .body(input.to_bytes())
        .send()
        .await
        .map_err(failed)?;
    if !response.status().is_success() {
        return Err(format!("answered {}", response.status()));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(failed)?
        .filter(|_| body.len() <= MAX_MESSAGE_BYTES)
    {
        body.extend(chunk);
    }
    Ok(body)
}

fn read_output(hook: &Hook, mut output: Vec<u8>) -> Result<Said, String> {
    output.drain(
        ..if output.starts_with("\u{feff}".as_bytes()) {
            3
        } else {
            0
        },
    );
    if output.trim_ascii().is_empty() {
        return Ok(Said::default());
    }
    let output = Json::parse(output)
        .ok()
        .filter(Json::is_object)
        .ok_or("printed something that is not one JSON object")?;
    let present = |within: &Json, key: &str| within.get(key).filter(|value| !value.is_null());
    let specific = present(&output, "hookSpecificOutput").unwrap_or_default();
    let unknown = |within: &Json, known: &[&str]| {
        within
            .keys()
            .find(|key| !known.contains(&key.as_ref()))
            .map(String::from)
    };
    if let Some(key) = unknown(&output, &KEYS).or_else(|| unknown(&specific, &SPECIFIC_KEYS)) {
        return Err(format!(
            "gave the unknown key {key:.60}; a decision is hookSpecificOutput.permissionDecision"
        ));
    }
    if !specific.is_object() {
        return Err("gave a hookSpecificOutput that is not an object".to_owned());
    }
    let reason = reason(&output).unwrap_or_default();
    if present(&output, "continue").is_some_and(|value| value.as_bool() != Some(true)) {
        return Err(format!("stopped it: {reason}"));
    }
    let mut verdicts = Vec::new();
    for decision in [
        present(&specific, "permissionDecision"),
        present(&output, "decision"),
    ]
    .into_iter()
    .flatten()
    {
        verdicts.push(match decision.as_str().as_deref() {
            Some("allow" | "approve") => (Verdict::Allow, false),
            Some("ask") => (Verdict::Ask, false),
            Some("defer") => (Verdict::Ask, true),
            Some("deny" | "block") => (Verdict::Deny, false),
            _ => return Err(format!("gave the unknown decision {decision}")),
        });
    }
    let rewrite = present(&specific, "updatedInput");
    if rewrite
        .as_ref()
        .is_some_and(|arguments| !arguments.is_object())
    {
        return Err("gave an updatedInput that is not an object".to_owned());
    }
    let opinion = verdicts.into_iter().max().map(|(verdict, defer)| Opinion {
        verdict,
        defer,
        reason,
        origin: hook.origin.clone(),
    });
    Ok(Said { opinion, rewrite })
}

fn reason(output: &Json) -> Option<String> {
    let specific = output.get("hookSpecificOutput").unwrap_or_default();
    let reason = specific
        .get_str("permissionDecisionReason")
        .or(output.get_str("reason"))
        .or(output.get_str("stopReason"));
    reason.map(Into::into)
}

/// A hook's process. If it is dropped before it has ended, what it started is ended with it.
struct Group(tokio::process::Child);

impl Group {
    fn spawn(command: &mut Command) -> std::io::Result<Self> {
        #[cfg(unix)]
        command.process_group(0);
        command.spawn().map(Self)
    }
}

#[cfg(unix)]
impl Drop for Group {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        if let Some(leader) = self
            .0
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
        {
            // It may have ended just now.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
