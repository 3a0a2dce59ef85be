//! Filling `${secret:NAME}` and `${env:NAME}` into a setting.

use byleave_wire::Secret;

use super::key::KEY_VARIABLE;
use crate::AuthError;
use crate::error::invalid;

/// byleave's own credentials, which no setting may hand to a server.
pub const OWN_VARIABLES: [&str; 4] = [
    KEY_VARIABLE,
    "BYLEAVE_AGENT_SECRET",
    "BYLEAVE_METRICS_TOKEN",
    "BYLEAVE_STORE",
];

const SECRET_FRAGMENTS: [&str; 10] = [
    "token",
    "secret",
    "passw",
    "passphrase",
    "cookie",
    "credential",
    "bearer",
    "authorization",
    "apikey",
    "webhook",
];
/// These are also parts of harmless words, such as `keyboard`, `path` and `author`.
const SECRET_WORDS: [&str; 9] = [
    "key",
    "keys",
    "pass",
    "auth",
    "pat",
    "dsn",
    "jwt",
    "pw",
    "signature",
];

#[derive(Debug)]
pub struct Expanded {
    pub value: Secret,
    /// The values that were filled in, to mask wherever they turn up.
    pub secrets: Vec<Secret>,
}

/// Whether the name of a variable or header suggests that its value is a credential. Other values, such as
/// folders and regions, are common in honest results, which masking would spoil.
pub fn looks_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let words: Vec<_> = name
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
        .collect();
    let is_secret = |word: &&str| SECRET_WORDS.contains(word) || word.ends_with("key");
    let names_a_place = matches!(words.last(), Some(&("file" | "path" | "dir" | "sock")));
    !names_a_place
        && (SECRET_FRAGMENTS.iter().any(|part| name.contains(part)) || words.iter().any(is_secret))
}

/// What is filled in is never read for references again.
pub fn expand(
    text: &str,
    secret: impl Fn(&str) -> Result<Secret, AuthError>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Expanded, AuthError> {
    let mut pieces = text.split("${");
    let mut value = pieces.next().unwrap_or_default().to_owned();
    let mut secrets = Vec::new();
    for piece in pieces {
        let Some((source @ ("secret" | "env"), rest)) = piece.split_once(':') else {
            value.extend(["${", piece]);
            continue;
        };
        let Some((name, rest)) = rest.split_once('}') else {
            invalid!("a `${{{source}:` lacks its closing `}}`")
        };
        let (name, default) = name
            .split_once(":-")
            .map_or((name, None), |(name, default)| (name, Some(default)));
        let filling = if source == "secret" {
            secret(name)?
        } else {
            from_environment(name, default, &variable)?
        };
        value.extend([filling.expose(), rest]);
        if source == "secret" || looks_secret(name) || holds_password(&filling) {
            secrets.push(filling);
        }
    }
    Ok(Expanded {
        value: Secret::new(value),
        secrets,
    })
}

fn from_environment(
    name: &str,
    default: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Secret, AuthError> {
    if OWN_VARIABLES
        .iter()
        .any(|own| own.eq_ignore_ascii_case(name))
    {
        invalid!("{name} is byleave's own credential, and is never handed to a server");
    }
    match variable(name)
        .filter(|value| default.is_none() || !value.is_empty())
        .or(default.map(Into::into))
    {
        Some(value) => Ok(Secret::new(value)),
        None => invalid!("the environment variable {name} is not set"),
    }
}

fn holds_password(value: &Secret) -> bool {
    url::Url::parse(value.expose()).is_ok_and(|url| url.password().is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(text: &str) -> Result<(String, Vec<String>), AuthError> {
        let variable = |name: &str| match name {
            "UNSET" => None,
            "DATABASE" => Some("postgres://app:hunter2@db.test/app".into()),
            _ => Some(format!("value-of-{name}")),
        };
        let Expanded { value, secrets } = expand(
            text,
            |name| Ok(Secret::new(format!("${{env:{name}}}"))),
            variable,
        )?;
        Ok((
            value.expose().into(),
            secrets
                .iter()
                .map(|secret| secret.expose().into())
                .collect(),
        ))
    }

    #[test]
    fn references_are_filled_once_and_other_text_stays() {
        let (value, secrets) = filled("é ${secret:a} ${HOME} $ ${x:-y} ${env:KEY}}").unwrap();
        assert_eq!(value, "é ${env:a} ${HOME} $ ${x:-y} value-of-KEY}");
        assert_eq!(secrets, ["${env:a}", "value-of-KEY"]);
        assert_eq!(
            filled("${env:UNSET:-a:b} ${env:SET:-c} ${env:UNSET:-}")
                .unwrap()
                .0,
            "a:b value-of-SET "
        );
    }

    #[test]
    fn only_variables_that_look_secret_are_masked() {
        for name in [
            "API_KEY",
            "X-Key",
            "Authorization",
            "GITHUB_PAT",
            "PGPASSWORD",
            "accessKey",
            "DATABASE",
        ] {
            assert_eq!(
                filled(&format!("${{env:{name}}}")).unwrap().1.len(),
                1,
                "{name}"
            );
        }
        for name in [
            "HOME",
            "PATH",
            "GIT_AUTHOR_NAME",
            "KEYBOARD",
            "TOKEN_FILE",
            "SSH_AUTH_SOCK",
            "AWS_REGION",
        ] {
            assert!(
                filled(&format!("${{env:{name}}}")).unwrap().1.is_empty(),
                "{name}"
            );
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
