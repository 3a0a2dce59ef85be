//! What this kernel can enforce, and how to tell a person about the rest.

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::LazyLock;

use super::namespaces;
use super::secrets::Hidden;
use crate::{Profile, supervisor};

/// The argument that makes the supervisor run [`probe`] and nothing else.
pub(crate) const PROBE: &str = "probe";

// The version of Landlock that brought each ability.
const MOVES: u32 = 2;
pub(crate) const TRUNCATION: u32 = 3;
const PORTS: u32 = 4;
const SIGNALS_AND_ABSTRACT_SOCKETS: u32 = 6;
pub(crate) const PATH_SOCKETS: u32 = 9;
const DATAGRAMS: u32 = 10;

const NO_NAMESPACES: &str = "user namespaces are not allowed here";

/// What is lost without namespaces, under any version of Landlock.
const GAPS_WITHOUT_NAMESPACES: [&str; 4] = [
    "the server can listen on this machine's ports",
    "the server can see which files exist, and change the permissions and times of yours",
    "the server can see your processes' arguments, and shares System V and /dev/shm memory with \
     them",
    "the server has no private home folder or /tmp, only what TMPDIR and the XDG variables name",
];

/// What is also lost without namespaces, when Landlock is older than the given version.
const GAPS_BEFORE_VERSION: [(u32, &str); 5] = [
    (MOVES, "the server cannot move a file between folders"),
    (
        TRUNCATION,
        "the server can empty any file that you can write",
    ),
    (
        SIGNALS_AND_ABSTRACT_SOCKETS,
        "the server can signal your processes and connect to their abstract sockets",
    ),
    (
        PATH_SOCKETS,
        "the server can connect to your sockets, such as the session bus or an SSH agent",
    ),
    (DATAGRAMS, "the server can send UDP to any port"),
];

/// What [`probe`] has found.
struct Abilities {
    has_namespaces: bool,
    why_no_broker: Option<String>,
}

/// Succeeds if namespaces can be used, and prints why no broker can run if that is so. It forks,
/// so it runs in a process of its own.
pub(crate) fn probe() -> ExitCode {
    if let Err(why) = crate::broker::probe() {
        println!("{why}");
    }

    if namespaces::are_usable() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// The parts of the profile that this machine cannot enforce, in one sentence each.
pub(crate) fn gaps(profile: &Profile) -> Vec<String> {
    static ABILITIES: LazyLock<Abilities> = LazyLock::new(run_probe);

    let mut gaps = if ABILITIES.has_namespaces {
        gaps_with_namespaces(profile, landlock_version())
    } else {
        let mut hidden = Hidden::find(&profile.never, std::env::home_dir().as_deref());

        if ABILITIES.why_no_broker.is_none() {
            hidden.forget_map_files();
        }
        gaps_without_namespaces(profile, landlock_version(), &hidden)
    };

    if let Some(why) = ABILITIES
        .why_no_broker
        .as_ref()
        .filter(|_| profile.has_scope())
    {
        gaps.push(format!(
            "{why}, so inside its scope the server can read what `Read` rules deny and secrets \
             that appear after its start, and can change protected files"
        ));
    }

    gaps
}

/// The version of the kernel's Landlock interface, or zero if it has none.
#[expect(
    unsafe_code,
    reason = "the landlock crate does not tell the version before it restricts"
)]
pub(crate) fn landlock_version() -> u32 {
    const LANDLOCK_CREATE_RULESET_VERSION: libc::c_uint = 1;

    // SAFETY: with this flag the call takes no memory and creates nothing.
    let version = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0usize,
            0usize,
            LANDLOCK_CREATE_RULESET_VERSION,
        )
    };

    u32::try_from(version).unwrap_or(0)
}

fn run_probe() -> Abilities {
    let run = |mut command: Command| command.stdin(Stdio::null()).output();

    match supervisor::command(PROBE).and_then(run) {
        Ok(output) => {
            let printed = String::from_utf8_lossy(&output.stdout);

            Abilities {
                has_namespaces: output.status.success(),
                why_no_broker: printed.lines().next().map(str::to_owned),
            }
        }
        Err(error) => Abilities {
            has_namespaces: false,
            why_no_broker: Some(error.to_string()),
        },
    }
}

fn gaps_with_namespaces(profile: &Profile, landlock: u32) -> Vec<String> {
    if !profile.has_scope() || landlock >= PATH_SOCKETS {
        return Vec::new();
    }

    vec![format!(
        "the server can connect to a socket that lies inside its scope (that needs Landlock \
         {PATH_SOCKETS})"
    )]
}

fn gaps_without_namespaces(profile: &Profile, landlock: u32, hidden: &Hidden) -> Vec<String> {
    if landlock == 0 {
        return vec![format!(
            "{NO_NAMESPACES} and the kernel has no Landlock: the server can reach every file, \
             socket and host that you can"
        )];
    }

    let mut gaps = vec![network_gap(profile, landlock).to_owned()];
    gaps.extend(GAPS_WITHOUT_NAMESPACES.map(String::from));

    for (needed, gap) in GAPS_BEFORE_VERSION {
        if landlock < needed {
            gaps.push(format!("{gap} (Landlock is older than {needed})"));
        }
    }

    for path in profile.read.iter().chain(&profile.write) {
        if let Ok(scope) = path.canonicalize()
            && let Some(gap) = gap_in_scope(&scope, hidden)
        {
            gaps.push(gap);
        }
    }

    gaps.iter()
        .map(|gap| format!("{NO_NAMESPACES}, so {gap}"))
        .collect()
}

fn network_gap(profile: &Profile, landlock: u32) -> &'static str {
    let allows_any_port = profile.hosts.iter().any(|host| host.ends_with(":*"));

    if landlock < PORTS || allows_any_port {
        return "a server that ignores the proxy variables can reach any host";
    }

    "a server that ignores the proxy variables can reach any host on the TCP ports of its own \
     hosts and package registry, and on the UDP ports of the name service"
}

/// What it costs that a folder of the scope has hidden paths inside, if it has any.
fn gap_in_scope(scope: &Path, hidden: &Hidden) -> Option<String> {
    let example = hidden.outermost_beneath(scope).next()?.display();

    if !hidden.has_secrets_beneath(scope) {
        return Some(format!("{example} is not hidden from the server"));
    }

    Some(format!(
        "to hide {example} and the like, the folders that lead to it from {} take no new files",
        scope.display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn profile_with_scope() -> Profile {
        Profile {
            read: vec!["/srv/demo".into()],
            ..Profile::default()
        }
    }

    #[test]
    fn with_namespaces_only_sockets_in_the_scope_are_a_gap() {
        let profile = profile_with_scope();

        assert!(gaps_with_namespaces(&profile, 9).is_empty());
        assert!(gaps_with_namespaces(&Profile::default(), 0).is_empty());
        assert!(gaps_with_namespaces(&profile, 8)[0].contains("socket that lies inside its scope"));
    }

    #[test]
    fn each_missing_ability_is_named() {
        let profile = profile_with_scope();
        let hidden = Hidden::find(&[], None);
        let without = |landlock| gaps_without_namespaces(&profile, landlock, &hidden).join("\n");

        assert!(without(0).contains("every file, socket and host"));
        assert!(!without(3).contains("TCP ports") && without(4).contains("TCP ports"));
        assert!(without(5).contains("abstract") && !without(6).contains("abstract"));
        assert!(without(8).contains("SSH agent") && !without(9).contains("SSH agent"));
        assert!(without(9).contains("any port") && !without(10).contains("any port"));
    }
}
