//! Filling `${secret:NAME}` and `${env:NAME}` into a setting.

use byleave_wire::Secret;
use url::Url;

use super::{KEY_VARIABLE, looks_secret};
use crate::AuthError;
use crate::error::invalid;

/// The variables that hold byleave's own credentials, which no setting may hand to a server.
pub const OWN_VARIABLES: [&str; 4] = [
    KEY_VARIABLE,
    "BYLEAVE_AGENT_SECRET",
    "BYLEAVE_METRICS_TOKEN",
    "BYLEAVE_STORE",
];

/// A setting whose references have been filled in.
#[derive(Debug)]
pub struct Expanded {
    pub value: Secret,
    /// The secret values that were filled in. They are to be masked wherever they turn up.
    pub secrets: Vec<Secret>,
}

/// Fills in the references in `text`. What is filled in is never searched for more references.
pub fn expand(
    text: &str,
    read_secret: impl Fn(&str) -> Result<Secret, AuthError>,
    read_variable: impl Fn(&str) -> Option<String>,
) -> Result<Expanded, AuthError> {
    let mut pieces = text.split("${");
    let mut value = pieces.next().unwrap_or_default().to_owned();
    let mut secrets = Vec::new();

    for piece in pieces {
        let Some((source @ ("secret" | "env"), rest)) = piece.split_once(':') else {
            // It is not one of byleave's references, so it stays for the server to read.
            value.push_str("${");
            value.push_str(piece);
            continue;
        };
        let Some((reference, text_after)) = rest.split_once('}') else {
            invalid!("a `${{{source}:` lacks its closing `}}`");
        };
        let (name, default) = match reference.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (reference, None),
        };

        let filling = match source {
            "secret" => read_secret(name)?,
            _ => variable_or_default(name, default, &read_variable)?,
        };
        value.push_str(filling.expose());
        value.push_str(text_after);

        if source == "secret" || looks_secret(name) || is_url_with_password(&filling) {
            secrets.push(filling);
        }
    }

    Ok(Expanded {
        value: Secret::new(value),
        secrets,
    })
}

/// As in a shell, the default also stands in for a variable that is set but empty.
fn variable_or_default(
    name: &str,
    default: Option<&str>,
    read_variable: impl Fn(&str) -> Option<String>,
) -> Result<Secret, AuthError> {
    if OWN_VARIABLES
        .iter()
        .any(|own| own.eq_ignore_ascii_case(name))
    {
        invalid!("{name} is byleave's own credential, and is never handed to a server");
    }

    match (read_variable(name), default) {
        (Some(value), Some(default)) if value.is_empty() => Ok(Secret::new(default)),
        (Some(value), _) => Ok(Secret::new(value)),
        (None, Some(default)) => Ok(Secret::new(default)),
        (None, None) => Err(AuthError::VariableNotSet(name.to_owned())),
    }
}

fn is_url_with_password(value: &Secret) -> bool {
    Url::parse(value.expose()).is_ok_and(|url| url.password().is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each secret's value is itself a reference, which must not be filled in.
    fn filled(text: &str) -> Result<Expanded, AuthError> {
        let secret = |name: &str| Ok(Secret::new(format!("${{env:{name}}}")));
        let variable = |name: &str| match name {
            "UNSET" => None,
            "DATABASE" => Some("postgres://app:hunter2@db.test/app".into()),
            _ => Some(format!("value-of-{name}")),
        };

        expand(text, secret, variable)
    }

    fn is_masked(variable: &str) -> bool {
        let expanded = filled(&format!("${{env:{variable}}}")).unwrap();
        expanded.secrets == [expanded.value]
    }

    #[test]
    fn references_are_filled_once_and_other_text_stays() {
        let expanded = filled("é ${secret:a} ${HOME} $ ${x:-y} ${env:KEY}}").unwrap();
        let secrets: Vec<&str> = expanded.secrets.iter().map(Secret::expose).collect();

        assert_eq!(
            expanded.value.expose(),
            "é ${env:a} ${HOME} $ ${x:-y} value-of-KEY}"
        );
        assert_eq!(secrets, ["${env:a}", "value-of-KEY"]);
    }

    #[test]
    fn a_default_stands_in_only_for_a_missing_value() {
        let expanded = filled("${env:UNSET:-a:b} ${env:SET:-c} ${env:UNSET:-}").unwrap();

        assert_eq!(expanded.value.expose(), "a:b value-of-SET ");
    }

    #[test]
    fn only_variables_that_look_secret_are_masked() {
        let secret = "API_KEY X-Key Authorization GITHUB_PAT PGPASSWORD accessKey DATABASE";
        let harmless = "HOME PATH GIT_AUTHOR_NAME KEYBOARD TOKEN_FILE SSH_AUTH_SOCK AWS_REGION";

        for name in secret.split(' ') {
            assert!(is_masked(name), "{name}");
        }
        for name in harmless.split(' ') {
            assert!(!is_masked(name), "{name}");
        }
    }

    #[test]
    fn what_cannot_or_must_not_be_filled_is_an_error() {
        for text in [
            "${env:UNSET}",
            "${secret:a",
            "${env:BYLEAVE_SECRET_KEY}",
            "${env:BYLEAVE_METRICS_TOKEN}",
        ] {
            assert!(filled(text).is_err(), "{text}");
        }
    }
}
