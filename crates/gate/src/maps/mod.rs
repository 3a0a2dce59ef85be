//! The map's files, what was applied from them, and the policy that the two put in force.

mod applied;
mod error;
mod files;
mod in_force;
mod last_good;
pub(crate) mod remembered;
mod settling;

pub use applied::{Applied, applied_settings};
pub use error::MapsError;
pub use files::{MAP_FILE, PROJECT_FILE, candidates, read_file, read_files, read_text};
pub use in_force::{InForce, current};
pub use remembered::RememberError;
