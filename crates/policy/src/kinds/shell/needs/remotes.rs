//! Which other repositories a `git` command talks to, and whether that takes credentials.

use std::path::Path;

use super::{Need, Needs, is_any_of};
use crate::kinds::git::{Config, parse_settings};
use crate::kinds::shell::Outline;
use crate::kinds::shell::catalog::leaving::GIT_FETCHES;
use crate::kinds::{Facts, path};
use crate::text::wildcard;

const PUSHES: &[&str] = &["git push"];
const SUBMODULES: &[&str] = &["git submodule update|add"];

/// Where a command runs.
pub(super) struct Place<'a> {
    pub folder: &'a Path,
    /// The top of the working tree, from which a remote's relative path starts.
    pub top: &'a Path,
    pub config: &'a Config,
    pub facts: &'a dyn Facts,
}

/// Another repository.
struct Remote {
    address: String,
    /// Whether the settings name it. One that is only on the command line is probably public.
    is_configured: bool,
}

#[derive(PartialEq)]
enum Transport {
    Local,
    /// HTTP, or Git's own protocol. Anyone may fetch from a public repository over these.
    Open,
    /// SSH, or a helper program.
    SignedIn,
}

pub(super) fn may_connect(git: &Outline) -> bool {
    let usages = [PUSHES, GIT_FETCHES, SUBMODULES];
    usages.iter().any(|usages| is_any_of(git, usages))
}

impl Place<'_> {
    pub fn add_needs(&self, git: &Outline, needs: &mut Needs) {
        if !may_connect(git) {
            return;
        }
        let is_push = is_any_of(git, PUSHES);

        let Some(remotes) = self.remotes(git) else {
            needs.outside.get_or_insert(Need::Credentials);
            return;
        };

        for remote in remotes {
            let address = self.rewritten(&remote.address);
            let may_be_private =
                is_push || (remote.is_configured && self.has_saved_sign_in(&address));

            match transport(&address) {
                Transport::Local => {
                    let base = if remote.is_configured {
                        self.top
                    } else {
                        self.folder
                    };
                    let written = base.join(address.trim_start_matches("file://"));
                    needs
                        .repositories
                        .extend(path::resolve(&written, self.facts));
                }
                Transport::Open if !may_be_private => {}
                Transport::Open | Transport::SignedIn => {
                    needs.outside.get_or_insert(Need::Credentials);
                }
            }

            if is_push {
                needs.destinations.push(without_sign_in(&address));
            }
        }
    }

    /// The repositories that the command may talk to. `None` if that cannot be told.
    fn remotes(&self, git: &Outline) -> Option<Vec<Remote>> {
        let operands = git.operands();
        let subcommand = operands
            .iter()
            .position(|operand| is_subcommand(operand.text))?;
        let operands = &operands[subcommand + 1..];

        for operand in operands {
            let configured = self.configured(Some(operand.text));
            if !configured.is_empty() {
                return Some(configured);
            }
            if is_address(operand.text) && !operand.is_dynamic {
                return Some(vec![Remote {
                    address: operand.text.into(),
                    is_configured: false,
                }]);
            }
        }

        if is_any_of(git, &["git clone"]) {
            return Some(Vec::new());
        }
        if is_any_of(git, SUBMODULES) {
            return Some(self.submodules());
        }

        let all = self.configured(None);
        (!all.is_empty()).then_some(all)
    }

    /// The addresses of the remote of this name, or else of all remotes.
    fn configured(&self, name: Option<&str>) -> Vec<Remote> {
        let mut remotes = Vec::new();

        for setting in self.config.settings() {
            let is_address = matches!(setting.key.as_str(), "remote.url" | "remote.pushurl");
            if is_address && name.is_none_or(|name| name == setting.subsection) {
                remotes.push(Remote {
                    address: setting.value.clone(),
                    is_configured: true,
                });
            }
        }
        remotes
    }

    fn submodules(&self) -> Vec<Remote> {
        let text = self.facts.read_text(&self.top.join(".gitmodules"));
        let mut remotes = Vec::new();

        for setting in parse_settings(&text.unwrap_or_default()) {
            if setting.key != "submodule.url" {
                continue;
            }

            // A relative address starts from that of the project's own remote.
            if setting.value.starts_with('.') {
                remotes.extend(self.configured(None));
            } else {
                remotes.push(Remote {
                    address: setting.value,
                    is_configured: false,
                });
            }
        }
        remotes
    }

    /// The address after `url.BASE.insteadOf`, by which people send all their traffic over SSH.
    fn rewritten(&self, address: &str) -> String {
        let settings = self.config.settings().iter();
        let longest = settings
            .filter(|rule| rule.key == "url.insteadof" && address.starts_with(&rule.value))
            .max_by_key(|rule| rule.value.len());

        match longest {
            Some(rule) => address.replacen(&rule.value, &rule.subsection, 1),
            None => address.to_owned(),
        }
    }

    /// Whether Git has a password to give to this address over HTTP.
    fn has_saved_sign_in(&self, address: &str) -> bool {
        let address = without_sign_in(address);
        let mut settings = self.config.settings().iter();

        settings.any(|setting| {
            matches!(
                setting.key.as_str(),
                "credential.helper" | "http.extraheader"
            ) && wildcard(&format!("{}*", setting.subsection), &address)
        })
    }
}

fn is_subcommand(word: &str) -> bool {
    matches!(
        word,
        "push" | "fetch" | "pull" | "clone" | "ls-remote" | "remote" | "submodule"
    )
}

/// Tells an address from a branch, and from a refspec such as `main:release`.
fn is_address(word: &str) -> bool {
    let has_host = word.split_once(':').is_some_and(|(host, rest)| {
        let is_host_name = host.contains('@') || rest.ends_with(".git") || rest.starts_with(':');
        is_host_name && !host.contains('/')
    });

    has_host || word.contains("://") || word.starts_with(['/', '.']) || word.ends_with(".git")
}

fn transport(address: &str) -> Transport {
    match address.split_once(':') {
        None | Some(("file", _)) => Transport::Local,
        Some(("http" | "https" | "git", rest)) if rest.starts_with("//") => Transport::Open,
        Some((before, _)) if before.contains('/') => Transport::Local,
        Some(_) => Transport::SignedIn,
    }
}

/// An address in Git's settings may hold a token.
fn without_sign_in(address: &str) -> String {
    if let Some((scheme, rest)) = address.split_once("://")
        && let Some((_, after)) = rest.rsplit_once('@')
    {
        return format!("{scheme}://{after}");
    }
    address.to_owned()
}
