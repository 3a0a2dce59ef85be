//! Which PostgreSQL server to use, and how to connect to it safely.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use byleave_wire::Digest;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::task::JoinHandle;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::StoreError;
use crate::error::with_cause;
use crate::sql::TIMEOUT;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// The task that moves a connection's bytes. It ends when the client is dropped.
type ConnectionTask = JoinHandle<Result<(), tokio_postgres::Error>>;

/// The settings for connecting to a server. They may hold a password.
#[derive(Clone)]
pub struct Server {
    config: Arc<Config>,
}

impl Server {
    /// Reads a URL. Unless it says otherwise, another machine is reached only through TLS.
    pub fn parse(url: &str) -> Result<Self, StoreError> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            let advice = "unset it to use SQLite in BYLEAVE_HOME";
            return Err(StoreError::Url(advice.to_owned()));
        }

        // The library has no `verify-full`, but here `require` verifies the certificate and name.
        let url = url.replace("sslmode=verify-full", "sslmode=require");
        let mut config: Config = url
            .parse()
            .map_err(|error| StoreError::Url(with_cause(&error)))?;

        if config.get_ssl_mode() == SslMode::Prefer {
            if is_this_machine(&config) {
                config.ssl_mode(SslMode::Disable);
            } else {
                config.ssl_mode(SslMode::Require);
            }
        }

        if config.get_application_name().is_none() {
            config.application_name("byleave");
        }
        config.connect_timeout(CONNECT_TIMEOUT);
        config.tcp_user_timeout(TIMEOUT);
        config.keepalives_idle(TIMEOUT);

        // Of several hosts, a standby would refuse records and give an old epoch.
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);

        Ok(Self {
            config: Arc::new(config),
        })
    }

    /// A name for this database that is safe in a file's name. It is part of the stored format.
    pub fn label(&self) -> String {
        let hosts = self.config.get_hosts();
        let ports = self.config.get_ports();
        let database = self.config.get_dbname().or(self.config.get_user());

        let address = format!("{hosts:?} {ports:?} {database:?}");
        format!("postgres-{:.12}", Digest::of(address))
    }

    /// How many clones of this value exist.
    pub(super) fn clone_count(&self) -> usize {
        Arc::strong_count(&self.config)
    }

    pub(super) async fn connect(&self) -> Result<(Client, ConnectionTask), StoreError> {
        let (client, task) = if self.config.get_ssl_mode() == SslMode::Disable {
            let (client, connection) = self.config.connect(NoTls).await?;
            (client, tokio::spawn(connection))
        } else {
            let (client, connection) = self.config.connect(tls_connector()?).await?;
            (client, tokio::spawn(connection))
        };

        check_encoding(&client).await?;
        Ok((client, task))
    }
}

fn tls_connector() -> Result<MakeRustlsConnect, StoreError> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(BuilderVerifierExt::with_platform_verifier)
        .map_err(StoreError::database)?;

    Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
}

/// Refuses a database that cannot hold all text. There, one call with a character that cannot be
/// converted would fail the commit of its whole group.
async fn check_encoding(client: &Client) -> Result<(), StoreError> {
    let row = client.query_one("SHOW server_encoding", &[]).await?;
    let encoding: &str = row.try_get(0)?;

    if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        let problem = format!("its encoding is {encoding}; create it with ENCODING 'UTF8'");
        return Err(StoreError::Database(problem));
    }
    Ok(())
}

fn is_this_machine(config: &Config) -> bool {
    let hosts_are_local = config.get_hosts().iter().all(is_local_host);
    let addresses_are_local = config.get_hostaddrs().iter().all(IpAddr::is_loopback);
    hosts_are_local && addresses_are_local
}

fn is_local_host(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => match name.parse::<IpAddr>() {
            Ok(address) => address.is_loopback(),
            Err(_) => name == "localhost",
        },
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machine_is_reached_by_tls_unless_the_url_says_otherwise() {
        let cases = [
            ("postgres://u@db.example.com/d", SslMode::Require),
            (
                "postgres://u@localhost/d?hostaddr=192.0.2.1",
                SslMode::Require,
            ),
            (
                "postgres://u@localhost/d?sslmode=verify-full",
                SslMode::Require,
            ),
            (
                "postgres://u@db.example.com/d?sslmode=disable",
                SslMode::Disable,
            ),
            ("postgresql://u@127.0.0.1:5433/d", SslMode::Disable),
        ];

        for (url, mode) in cases {
            let server = Server::parse(url).unwrap();
            assert_eq!(server.config.get_ssl_mode(), mode, "{url}");
        }
    }
}
