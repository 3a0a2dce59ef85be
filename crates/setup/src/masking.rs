//! Finding the secrets that are written out in a server's settings, and masking them for review.
//!
//! A mask must never hide anything that runs or is contacted, or it could be used to slip a command
//! past the person who reviews the map.

use std::cmp::Reverse;
use std::path::Path;

use byleave_auth::{SecretPlace, SecretSign, flagged, secret_places};
use url::{Position, Url};

use crate::random_keys;

/// Programs and subcommands after which the next operand is something else to run.
const RUNNERS: &str = "\
    bash bun bunx cmd deno dlx dnx docker dotnet env exec go java mise nerdctl nix node npm npx \
    op pipx pnpm pnpx podman poetry powershell pwsh python python3 run sh ssh sudo tool tsx uv \
    uvx wsl x yarn zsh /c";

/// The characters with which a shell would end a word or run something.
const SHELL_SYNTAX: &str = ";&|<>()`'\"\\";

/// One value of a launch, with the secrets in it.
pub struct Value<'a> {
    pub text: &'a str,
    /// One may lie inside another.
    places: Vec<SecretPlace>,
}

impl<'a> Value<'a> {
    /// The value of the variable or header `name`, or an address.
    pub fn named(name: &str, text: &'a str) -> Self {
        let mut places = secret_places(name, text);
        places.extend(random_keys::places(name, text));

        Self { text, places }
    }

    /// The words of a command line, with the program first.
    pub fn words(words: impl IntoIterator<Item = &'a String>) -> Vec<Self> {
        let mut values = Vec::new();
        let mut knows_what_runs = false;

        for (flag, text) in flagged(words) {
            let mut value = Self::named(flag, text);

            // Until then, a word that only looks like a key may name the package.
            if !knows_what_runs {
                let is_marked = |sign| matches!(sign, SecretSign::Label | SecretSign::Password);
                let is_setting = text.contains('=');
                value
                    .places
                    .retain(|place| is_setting || is_marked(place.sign));
            }

            let may_be_a_flags_value = flag.starts_with("--") && flag != "--yes";
            let is_operand = !text.starts_with('-') && !may_be_a_flags_value;
            knows_what_runs |= is_operand && !is_runner(text) && !text.contains('=');
            values.push(value);
        }

        values
    }

    /// The places of its secrets, in order and apart. Of an address, only the password is secret.
    pub fn secrets(&self) -> Vec<SecretPlace> {
        self.outermost(|_| true)
    }

    /// The text with each secret that can safely be hidden replaced by a mask.
    pub fn masked(&self) -> String {
        let mut masked = self.text.to_owned();

        let places = self.outermost(|place| self.mask_for(place).is_some());
        for place in places.iter().rev() {
            let mask = self.mask_for(place).unwrap_or_default();
            masked.replace_range(place.range.clone(), &mask);
        }

        masked
    }

    fn outermost(&self, is_wanted: impl Fn(&SecretPlace) -> bool) -> Vec<SecretPlace> {
        let mut candidates = self.places.clone();
        candidates.retain(|place| is_wanted(place) && !self.is_address_with_password(place));
        candidates.sort_by_key(|place| (place.range.start, Reverse(place.range.end)));

        let mut chosen = Vec::<SecretPlace>::new();
        for place in candidates {
            if chosen
                .last()
                .is_none_or(|last| last.range.end <= place.range.start)
            {
                chosen.push(place);
            }
        }
        chosen
    }

    fn is_address_with_password(&self, place: &SecretPlace) -> bool {
        let address = Url::parse(&self.text[place.range.clone()]);

        address.is_ok_and(|address| address.password().is_some())
    }

    /// Returns `None` for what could be shell text or a path. Of an address, the host stays visible.
    fn mask_for(&self, place: &SecretPlace) -> Option<String> {
        let secret = &self.text[place.range.clone()];
        let mask = format!("(secret: {} characters)", secret.chars().count());

        // A private key has spaces and line breaks, but its shape leaves no room for a command.
        if place.sign == SecretSign::Shape {
            return Some(mask);
        }

        let is_syntax =
            |character: char| character.is_whitespace() || SHELL_SYNTAX.contains(character);
        if secret.contains(is_syntax) || secret.starts_with(['.', '/', '~']) {
            return None;
        }
        if !secret.contains("://") {
            return Some(mask);
        }

        let url = Url::parse(secret).ok().filter(Url::has_host)?;
        let host = &url[Position::BeforeHost..Position::AfterPort];
        Some(format!("{}://{host} {mask}", url.scheme()))
    }
}

fn is_runner(word: &str) -> bool {
    let program = Path::new(word).file_stem().and_then(|stem| stem.to_str());

    RUNNERS
        .split(' ')
        .any(|runner| runner == word || Some(runner) == program)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "q7Vx2LmP9zRt4KbW8nYc3HdF6sJa";

    fn shown(line: &str) -> String {
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let masked: Vec<_> = Value::words(&words).iter().map(Value::masked).collect();

        masked.join(" ")
    }

    #[test]
    fn a_key_by_itself_is_masked() {
        for line in [
            "server KEY",
            "npx -y server KEY",
            "uvx --from git+https://example.com/x server -k KEY",
            "docker run -e LICENCE=KEY image",
            "npx mcp-remote https://example.com/s/KEY/mcp",
        ] {
            let expected = line.replace("KEY", "(secret: 28 characters)");
            assert_eq!(shown(&line.replace("KEY", KEY)), expected);
        }
    }

    #[test]
    fn what_runs_or_is_contacted_is_never_masked() {
        for line in [
            "KEY",
            "uvx KEY",
            "uvx --python 3.12 KEY",
            "/usr/bin/env uv tool run KEY",
            "server https://KEY.example.com/mcp",
            "server ./KEY /opt/KEY/bin",
        ] {
            let line = line.replace("KEY", KEY);
            assert_eq!(shown(&line), line);
        }
    }
}
