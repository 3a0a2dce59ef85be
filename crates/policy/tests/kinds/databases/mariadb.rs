//! A MariaDB server on a Unix socket, and just enough of a client for it.
//!
//! MariaDB's own client cuts text into statements and strips comments before it sends them. The
//! tests are about how the server does that, so this client sends the text as it is.

use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::{locate, wait_for};

// The capabilities that the client asks for.
const PROTOCOL_41: u32 = 0x200;
const SECURE_CONNECTION: u32 = 0x8000;
const MULTI_STATEMENTS_AND_RESULTS: u32 = 0x3_0000;

const UTF8MB4: u8 = 45;
const COM_QUERY: u8 = 3;

// The first bytes of the server's packets.
const OK: u8 = 0x00;
const EOF: u8 = 0xfe;
const ERROR: u8 = 0xff;

/// The bit of a status which says that another statement's result follows.
const MORE_RESULTS: u8 = 8;

/// The server stops when this is dropped.
pub struct MariaDb {
    process: Child,
    folder: tempfile::TempDir,
}

/// One session, as `root`.
pub struct MariaDbClient(UnixStream);

impl MariaDb {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();

        let status = command("mariadb-install-db", folder.path())
            .args([
                "--auth-root-authentication-method=normal",
                "--skip-name-resolve",
            ])
            .status();
        assert!(status.unwrap().success());

        let process = command("mariadbd", folder.path())
            .arg("--skip-networking")
            .arg(format!("--socket={}/socket", folder.path().display()))
            .spawn()
            .unwrap();

        Self { process, folder }
    }

    pub fn connect(&self) -> MariaDbClient {
        let socket = self.folder.path().join("socket");
        let mut client = MariaDbClient(wait_for(|| UnixStream::connect(&socket).ok()));
        let _greeting = client.read_packet();

        let capabilities = PROTOCOL_41 | SECURE_CONNECTION | MULTI_STATEMENTS_AND_RESULTS;
        let max_packet: u32 = 1 << 20;

        let mut login = Vec::new();
        login.extend(capabilities.to_le_bytes());
        login.extend(max_packet.to_le_bytes());
        login.push(UTF8MB4);
        login.extend([0; 23]);
        // The user's name, and a password of no length.
        login.extend(b"root\0\0");

        client.write_packet(1, &login);
        assert_eq!(client.read_packet()[0], OK);

        client
    }
}

impl Drop for MariaDb {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl MariaDbClient {
    /// Runs every statement of the text. Returns each row as the server encodes it, or the message
    /// of the first error.
    pub fn query(&mut self, sql: &str) -> Result<Vec<Vec<u8>>, String> {
        self.write_packet(0, &[&[COM_QUERY], sql.as_bytes()].concat());
        let mut rows = Vec::new();

        loop {
            let mut last = self.read_unless_error()?;

            // A result set is its columns and then its rows, with an EOF packet after each.
            if last[0] != OK {
                self.read_until_eof(&mut Vec::new())?;
                last = self.read_until_eof(&mut rows)?;
            }

            // The status is here in an EOF packet, and in an OK packet whose counts are small.
            if last[3] & MORE_RESULTS == 0 {
                return Ok(rows);
            }
        }
    }

    /// The one text column of each row. No value may be longer than 250 bytes.
    pub fn texts(&mut self, sql: &str) -> Vec<String> {
        let rows = self.query(sql).unwrap();

        rows.iter()
            .map(|row| String::from_utf8(row[1..].to_vec()).unwrap())
            .collect()
    }

    /// Collects packets, and returns the EOF packet that ends them.
    fn read_until_eof(&mut self, packets: &mut Vec<Vec<u8>>) -> Result<Vec<u8>, String> {
        loop {
            let packet = self.read_unless_error()?;

            if packet[0] == EOF {
                return Ok(packet);
            }

            packets.push(packet);
        }
    }

    fn read_unless_error(&mut self) -> Result<Vec<u8>, String> {
        let packet = self.read_packet();

        if packet[0] == ERROR {
            return Err(String::from_utf8_lossy(&packet).into_owned());
        }

        Ok(packet)
    }

    /// A packet's header is three bytes of length, and a sequence number.
    fn read_packet(&mut self) -> Vec<u8> {
        let mut header = [0; 4];
        self.0.read_exact(&mut header).unwrap();
        header[3] = 0;

        let mut packet = vec![0; u32::from_le_bytes(header) as usize];
        self.0.read_exact(&mut packet).unwrap();

        packet
    }

    fn write_packet(&mut self, sequence: u8, packet: &[u8]) {
        let mut header = (packet.len() as u32).to_le_bytes();
        header[3] = sequence;

        self.0.write_all(&[&header, packet].concat()).unwrap();
    }
}

fn command(program: &str, folder: &Path) -> Command {
    // An ordinary user's path lacks the folder in which Debian keeps the server.
    let mut command = Command::new(locate(program, ["/usr/sbin".into()]));

    command
        .arg("--no-defaults")
        .arg(format!("--datadir={}/data", folder.display()))
        .arg("--innodb-log-file-size=4M")
        .stdout(Stdio::null())
        .stderr(Stdio::null());

    // MariaDB runs as root only when it is told to.
    if folder.metadata().unwrap().uid() == 0 {
        command.arg("--user=root");
    }

    command
}
