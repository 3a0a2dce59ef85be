//! What this kernel can enforce.

use std::path::Path;
use std::process::Stdio;
use std::sync::LazyLock;

use super::{restrict, secrets};
use crate::{Profile, supervisor};

/// The argument with which the supervisor only reports, by its status, whether namespaces work.
pub(crate) const PROBE: &str = "probe";

// The versions of Landlock that brought each ability.
const MOVES: u32 = 2;
const TRUNCATION: u32 = 3;
const PORTS: u32 = 4;
const SIGNALS_AND_ABSTRACT_SOCKETS: u32 = 6;
pub(super) const PATH_SOCKETS: u32 = 9;
const DATAGRAMS: u32 = 10;

static NAMESPACES_WORK: LazyLock<bool> = LazyLock::new(|| {
    supervisor::command(PROBE)
        .and_then(|mut probe| probe.stdin(Stdio::null()).stdout(Stdio::null()).status())
        .is_ok_and(|status| status.success())
});

pub(crate) fn gaps(profile: &Profile) -> Vec<String> {
    let landlock = restrict::landlock_version();
    if *NAMESPACES_WORK {
        return gaps_with_namespaces(profile, landlock);
    }
    gaps_without_namespaces(
        profile,
        landlock,
        &secrets::Hidden::find(profile, std::env::home_dir().as_deref()),
    )
}

fn gaps_with_namespaces(profile: &Profile, landlock: u32) -> Vec<String> {
    let has_scope = !profile.read.is_empty() || !profile.write.is_empty();
    let gap = format!(
        "the server can connect to a socket that lies inside its scope (that needs Landlock {PATH_SOCKETS})"
    );
    Vec::from_iter((has_scope && landlock < PATH_SOCKETS).then_some(gap))
}

fn gaps_without_namespaces(
    profile: &Profile,
    landlock: u32,
    hidden: &secrets::Hidden,
) -> Vec<String> {
    const CAUSE: &str = "user namespaces are not allowed here";
    if landlock == 0 {
        return vec![format!(
            "{CAUSE} and the kernel has no Landlock: the server can reach every file, socket and host that you can"
        )];
    }
    let network = if landlock < PORTS || profile.hosts.iter().any(|host| host.ends_with(":*")) {
        "a server that ignores the proxy variables can reach any host"
    } else {
        "a server that ignores the proxy variables can reach any host on the TCP ports of its own hosts and package \
         registry, and on the UDP ports of the name service"
    };
    let mut gaps = vec![
        network.to_owned(),
        "the server can listen on this machine's ports".to_owned(),
        "the server can see which files exist, and change the permissions and times of yours".to_owned(),
        "the server can see your processes' arguments, and shares System V and /dev/shm memory with them".to_owned(),
        "the server has no private home folder or /tmp, only what TMPDIR and the XDG variables name".to_owned(),
    ];
    let lacking = [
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
    let lacking = lacking.into_iter().filter(|&(needed, _)| landlock < needed);
    gaps.extend(lacking.map(|(needed, gap)| format!("{gap} (Landlock is older than {needed})")));
    for scope in profile
        .read
        .iter()
        .chain(&profile.write)
        .filter_map(|path| path.canonicalize().ok())
    {
        gaps.extend(gap_in_scope(&scope, hidden));
    }
    gaps.into_iter()
        .map(|gap| format!("{CAUSE}, so {gap}"))
        .collect()
}

fn gap_in_scope(scope: &Path, hidden: &secrets::Hidden) -> Option<String> {
    let inside = hidden.beneath(scope).next()?.display();
    Some(if hidden.splits(scope) {
        format!(
            "to hide {inside} and the like, the folders that lead to it from {} take no new files",
            scope.display()
        )
    } else {
        format!("{inside} is not hidden from the server")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_missing_ability_is_named() {
        let profile = Profile {
            read: vec!["/srv/demo".into()],
            ..Profile::default()
        };
        let hidden = secrets::Hidden::find(&profile, None);
        let without = |landlock| gaps_without_namespaces(&profile, landlock, &hidden).join("\n");

        assert!(gaps_with_namespaces(&profile, 9).is_empty());
        assert!(gaps_with_namespaces(&Profile::default(), 0).is_empty());
        assert!(gaps_with_namespaces(&profile, 8)[0].contains("socket that lies inside its scope"));
        assert!(without(0).contains("every file, socket and host"));
        assert!(!without(3).contains("TCP ports") && without(4).contains("TCP ports"));
        assert!(without(5).contains("abstract") && !without(6).contains("abstract"));
        assert!(without(8).contains("SSH agent") && !without(9).contains("SSH agent"));
        assert!(without(9).contains("any port") && !without(10).contains("any port"));
    }
}
