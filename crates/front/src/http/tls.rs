//! The listener's certificate.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

/// PEM files. `certificate` holds the whole chain, the server's own certificate first.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl TlsFiles {
    pub(super) fn acceptor(&self) -> io::Result<TlsAcceptor> {
        let chain = read_pem::<CertificateDer>(&self.certificate, "certificate")?;
        let key = read_pem::<PrivateKeyDer>(&self.key, "unencrypted private key")?.swap_remove(0);
        let mut config = ServerConfig::builder_with_provider(Arc::new(
            rustls::crypto::aws_lc_rs::default_provider(),
        ))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| {
            unusable(
                &self.key,
                format!("it does not fit {}: {error}", self.certificate.display()),
            )
        })?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Arc::new(config).into())
    }
}

/// At least one.
fn read_pem<T: PemObject>(path: &Path, what: &str) -> io::Result<Vec<T>> {
    let bytes = std::fs::read(path).map_err(|error| unusable(path, error))?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    match T::pem_slice_iter(text).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(unusable(
            path,
            format!("it holds no {what} in PEM form, saved as ASCII or UTF-8"),
        )),
    }
}

fn unusable(path: &Path, why: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot use {} for TLS: {why}", path.display()))
}
