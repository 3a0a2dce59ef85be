//! Filling `${secret:NAME}` and `${env:NAME}` into a setting.

use byleave_wire::Secret;

use super::key::KEY_VARIABLE;
use crate::AuthError;
use crate::error::invalid;

/// byleave's own credentials, which no setting may hand to a server.
const OWN_VARIABLES: [&str; 3] = [KEY_VARIABLE, "BYLEAVE_AGENT_SECRET", "BYLEAVE_STORE"];

/// Their values are common in honest results, which masking would spoil.
const PUBLIC_VARIABLES: [&str; 8] = ["PATH", "USER", "USERNAME", "LOGNAME", "HOSTNAME", "LANG", "LC_ALL", "TZ"];

#[derive(Debug)]
pub struct Expanded {
    pub value: Secret,
    /// The values that were filled in, to mask wherever they turn up.
    pub secrets: Vec<Secret>,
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
        let Some((name, rest)) = rest.split_once('}') else { invalid!("a `${{{source}:` lacks its closing `}}`") };
        let filling = if source == "secret" { secret(name)? } else { from_environment(name, &variable)? };
        value.extend([filling.expose(), rest]);
        if source == "secret" || !is_public(name, &filling) {
            secrets.push(filling);
        }
    }
    Ok(Expanded { value: Secret::new(value), secrets })
}

fn from_environment(name: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Secret, AuthError> {
    if OWN_VARIABLES.iter().any(|own| own.eq_ignore_ascii_case(name)) {
        invalid!("{name} is byleave's own credential, and is never handed to a server");
    }
    match variable(name) {
        Some(value) => Ok(Secret::new(value)),
        None => invalid!("the environment variable {name} is not set"),
    }
}

fn is_public(name: &str, value: &Secret) -> bool {
    let path = std::path::Path::new(value.expose());
    PUBLIC_VARIABLES.contains(&name) || value.expose().is_empty() || (path.is_absolute() && path.exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(text: &str) -> Result<(String, Vec<String>), AuthError> {
        let folder = std::env::temp_dir().display().to_string();
        let variable = |name: &str| match name {
            "UNSET" => None,
            "FOLDER" => Some(folder.clone()),
            _ => Some(format!("value-of-{name}")),
        };
        let Expanded { value, secrets } = expand(text, |name| Ok(Secret::new(format!("${{env:{name}}}"))), variable)?;
        Ok((value.expose().into(), secrets.iter().map(|secret| secret.expose().into()).collect()))
    }

    #[test]
    fn references_are_filled_once_and_other_text_stays() {
        let (value, secrets) = filled("é ${secret:a} ${HOME} $ ${x:-y} ${env:KEY}}").unwrap();
        assert_eq!(value, "é ${env:a} ${HOME} $ ${x:-y} value-of-KEY}");
        assert_eq!(secrets, ["${env:a}", "value-of-KEY"]);
    }

    #[test]
    fn folders_and_user_names_are_not_masked() {
        assert!(filled("${env:FOLDER} ${env:USER}").unwrap().1.is_empty());
    }

    #[test]
    fn what_cannot_or_must_not_be_filled_is_an_error() {
        for text in ["${env:UNSET}", "${secret:a", "${env:BYLEAVE_AGENT_SECRET}", "${env:BYLEAVE_SECRET_KEY}"] {
            assert!(filled(text).is_err(), "{text}");
        }
    }
}
