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
    /// Reads both files, and checks that the key belongs to the certificate.
    pub(super) fn acceptor(&self) -> io::Result<TlsAcceptor> {
        let chain = read_pem::<CertificateDer>(&self.certificate, "certificate")?;
        let mut keys = read_pem::<PrivateKeyDer>(&self.key, "unencrypted private key")?;
        let key = keys.swap_remove(0);

        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth();
        let mut config = builder.with_single_cert(chain, key).map_err(|error| {
            let why = format!("it does not fit {}: {error}", self.certificate.display());
            unusable(&self.key, why)
        })?;

        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Arc::new(config).into())
    }
}

/// Every item of this type in a PEM file, of which there is at least one. `what` names the type.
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
