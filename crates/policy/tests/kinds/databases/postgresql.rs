//! A PostgreSQL server on loopback.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::{locate, wait_for};

const NOBODY: u32 = 65534;

/// The server stops when this is dropped.
pub struct Postgres {
    process: Child,
    port: u16,
    _folder: tempfile::TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();

        let options = [
            "-U",
            "test",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ];
        let status = command("initdb", folder.path()).args(options).status();
        assert!(status.unwrap().success());

        let free = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = free.local_addr().unwrap().port();
        drop(free);

        let process = command("postgres", folder.path())
            .args(["-F", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()])
            .spawn()
            .unwrap();

        Self {
            process,
            port,
            _folder: folder,
        }
    }

    pub fn connect(&self) -> postgres::Client {
        let url = format!("postgres://test@127.0.0.1:{}/postgres", self.port);

        wait_for(|| postgres::Client::connect(&url, postgres::NoTls).ok())
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // SIGQUIT also ends the server's own children, which SIGKILL would leave.
        let quit = format!("kill -QUIT {}", self.process.id());
        let _ = Command::new("sh").args(["-c", &quit]).status();
        let _ = self.process.wait();
    }
}

fn command(program: &str, data: &Path) -> Command {
    // Debian keeps the server's programs off the path.
    let versions = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten();
    let folders = versions.map(|version| version.unwrap().path().join("bin"));

    let mut command = Command::new(locate(program, folders));
    command
        .arg("-D")
        .arg(data)
        .current_dir("/")
        .stdout(Stdio::null())
        .stderr(Stdio::null());

    // PostgreSQL refuses to run as root.
    if matches!(data.metadata().unwrap().uid(), 0 | NOBODY) {
        chown(data, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }

    command
}
