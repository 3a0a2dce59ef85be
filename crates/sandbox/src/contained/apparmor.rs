//! The AppArmor profile that gives byleave user namespaces on Ubuntu 24.04 and later.

use std::fs;
use std::path::Path;

const RESTRICTION: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
const OWN_PROFILE: &str = "/proc/self/attr/current";
const PROFILE_FILE: &str = "/etc/apparmor.d/byleave";

/// Whether AppArmor keeps user namespaces from this process for want of a profile.
pub fn is_needed() -> bool {
    let holds = |file, text| fs::read_to_string(file).is_ok_and(|found| found.trim() == text);

    holds(RESTRICTION, "1") && holds(OWN_PROFILE, "unconfined")
}

/// The profile for the binary at this path. AppArmor knows a program by its real path, so links
/// are resolved.
pub fn profile(binary: &Path) -> String {
    let binary = binary.canonicalize().unwrap_or_else(|_| binary.to_owned());
    let pattern = literal_pattern(&binary);

    format!(
        "abi <abi/4.0>,\n\
         include <tunables/global>\n\
         \n\
         profile byleave \"{pattern}\" flags=(unconfined) {{\n  \
           userns,\n\
         \n  \
           include if exists <local/byleave>\n\
         }}\n"
    )
}

/// The shell commands that install and load the [`profile`].
pub fn install_commands(binary: &Path) -> String {
    let profile = profile(binary);

    format!(
        "sudo tee {PROFILE_FILE} >/dev/null <<'EOF'\n\
         {profile}\
         EOF\n\
         sudo apparmor_parser --replace {PROFILE_FILE}\n"
    )
}

/// A pattern that matches only this path. Any byte that could mean something to AppArmor, or end
/// a line, is written as a hexadecimal escape.
fn literal_pattern(path: &Path) -> String {
    let mut pattern = String::new();

    for &byte in path.as_os_str().as_encoded_bytes() {
        if byte.is_ascii_alphanumeric() || b"/._- ".contains(&byte) {
            pattern.push(char::from(byte));
        } else {
            pattern.push_str(&format!("\\x{byte:02x}"));
        }
    }

    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_profile_is_the_one_that_is_printed() {
        let shipped = include_str!("../../../../deploy/byleave.apparmor");
        let printed = profile(Path::new("/no/such/byleave"));

        assert!(shipped.ends_with(&printed.replace("/no/such/", "/usr/bin/")));
    }

    #[test]
    fn a_path_stays_a_path() {
        let pattern = literal_pattern(Path::new("/my tools/*\"\nEOF"));

        assert_eq!(pattern, r"/my tools/\x2a\x22\x0aEOF");
    }
}
