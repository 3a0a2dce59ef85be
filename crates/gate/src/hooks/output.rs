//! Reading what a hook has answered, in the format of Claude Code's PreToolUse hooks.

use byleave_policy::{Hook, Opinion, Verdict};
use byleave_wire::Json;

use super::error::HookError;

/// All the keys that an answer may have. Any other one denies the call, since it may be a misspelt
/// refusal, or a refusal or rewrite in another client's words.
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

/// All the keys that `hookSpecificOutput` may have.
const SPECIFIC_KEYS: [&str; 5] = [
    "hookEventName",
    "permissionDecision",
    "permissionDecisionReason",
    "updatedInput",
    "additionalContext",
];

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What a hook has said about a call.
#[derive(Default)]
pub struct HookOutput {
    pub opinion: Option<Opinion>,
    /// Arguments that replace the call's.
    pub rewrite: Option<Json>,
}

/// A hook's decision, from the most lenient to the strictest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum HookDecision {
    Allow,
    Ask,
    /// Ask, and answer the caller at once instead of holding it.
    Defer,
    Deny,
}

impl HookOutput {
    /// Reads what a hook printed. Printing nothing is having no opinion.
    pub fn parse(hook: &Hook, printed: &[u8]) -> Result<Self, HookError> {
        let printed = printed.strip_prefix(BYTE_ORDER_MARK).unwrap_or(printed);
        if printed.trim_ascii().is_empty() {
            return Ok(Self::default());
        }

        let output = match Json::parse(printed.to_vec()) {
            Ok(output) if output.is_object() => output,
            _ => return Err(HookError::NotJson),
        };
        let specific = member(&output, "hookSpecificOutput").unwrap_or_default();

        check_keys(&output, &KEYS)?;
        check_keys(&specific, &SPECIFIC_KEYS)?;
        if !specific.is_object() {
            return Err(HookError::SpecificOutputNotObject);
        }

        let reason = reason_in(&output).unwrap_or_default();
        if let Some(goes_on) = member(&output, "continue")
            && goes_on.as_bool() != Some(true)
        {
            return Err(HookError::Stopped(reason));
        }

        let newer_form = HookDecision::parse(member(&specific, "permissionDecision"))?;
        let older_form = HookDecision::parse(member(&output, "decision"))?;
        let strictest = newer_form.max(older_form);

        let rewrite = member(&specific, "updatedInput");
        if rewrite.as_ref().is_some_and(|rewrite| !rewrite.is_object()) {
            return Err(HookError::UpdatedInputNotObject);
        }

        let opinion = strictest.map(|decision| Opinion {
            verdict: decision.verdict(),
            defer: decision == HookDecision::Defer,
            reason,
            origin: hook.origin.clone(),
        });

        Ok(Self { opinion, rewrite })
    }
}

impl HookDecision {
    fn parse(value: Option<Json>) -> Result<Option<Self>, HookError> {
        let Some(value) = value else {
            return Ok(None);
        };

        match value.as_str().as_deref() {
            Some("allow" | "approve") => Ok(Some(Self::Allow)),
            Some("ask") => Ok(Some(Self::Ask)),
            Some("defer") => Ok(Some(Self::Defer)),
            Some("deny" | "block") => Ok(Some(Self::Deny)),
            _ => Err(HookError::UnknownDecision(value.to_string())),
        }
    }

    fn verdict(self) -> Verdict {
        match self {
            Self::Allow => Verdict::Allow,
            Self::Ask | Self::Defer => Verdict::Ask,
            Self::Deny => Verdict::Deny,
        }
    }
}

/// The reason that an answer gives, under any of the three keys for one.
pub fn reason_in(output: &Json) -> Option<String> {
    let specific = output.get("hookSpecificOutput").unwrap_or_default();

    let reason = specific
        .get_str("permissionDecisionReason")
        .or_else(|| output.get_str("reason"))
        .or_else(|| output.get_str("stopReason"));

    reason.map(String::from)
}

/// A member that is null counts as absent.
fn member(object: &Json, key: &str) -> Option<Json> {
    object.get(key).filter(|value| !value.is_null())
}

fn check_keys(object: &Json, known: &[&str]) -> Result<(), HookError> {
    for key in object.keys() {
        if !known.contains(&key.as_ref()) {
            return Err(HookError::UnknownKey(key.into_owned()));
        }
    }

    Ok(())
}
