//! Database servers that a test starts for itself, in a temporary folder.

mod mariadb;
mod postgresql;

use std::path::PathBuf;
use std::time::Duration;

pub use mariadb::{MariaDb, MariaDbClient};
pub use postgresql::Postgres;

/// The program in the first of these folders that has it, or else its name for a search of `PATH`.
fn locate(program: &str, folders: impl IntoIterator<Item = PathBuf>) -> PathBuf {
    let mut candidates = folders.into_iter().map(|folder| folder.join(program));

    candidates
        .find(|path| path.exists())
        .unwrap_or(program.into())
}

/// Tries to connect to a server that is starting, for up to a minute.
fn wait_for<T>(mut connect: impl FnMut() -> Option<T>) -> T {
    for _ in 0..1200 {
        if let Some(connection) = connect() {
            return connection;
        }

        std::thread::sleep(Duration::from_millis(50));
    }

    panic!("the database server did not start");
}
