//! Stands in for the `confine` module on platforms that have no confinement.

use crate::Profile;

/// Says that nothing is enforced.
pub(crate) fn gaps(_profile: &Profile) -> Vec<String> {
    let gap = "only Linux has the sandbox: here the server can reach every file, socket and host \
               that you can";

    vec![gap.to_owned()]
}
