//! `wss://`, with the system's roots and an optional extra authority.

use std::sync::{Arc, LazyLock};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use url::Host;

static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

/// Authorities to trust besides the system's.
#[derive(Clone, Debug)]
pub struct ExtraRoots {
    /// What errors call the file.
    pub label: String,
    /// The file's PEM text, or why it can't be read. Only a `wss://` connection fails for that.
    pub pem: Result<Vec<u8>, String>,
}

impl ExtraRoots {
    fn add_to(&self, roots: &mut RootCertStore) -> Result<(), String> {
        let known = roots.len();
        for certificate in CertificateDer::pem_slice_iter(self.pem.as_ref()?) {
            roots.add(certificate.map_err(|error| error.to_string())?).map_err(|error| error.to_string())?;
        }
        if roots.len() > known { Ok(()) } else { Err("it holds no PEM certificate".to_owned()) }
    }
}

pub(super) async fn secure(
    stream: TcpStream,
    host: Host<&str>,
    extra: Option<&ExtraRoots>,
) -> Result<TlsStream<TcpStream>, String> {
    let mut roots = SYSTEM_ROOTS.clone();
    if let Some(extra) = extra {
        extra.add_to(&mut roots).map_err(|cause| format!("{} is unusable: {cause}", extra.label))?;
    }
    #[allow(deprecated, reason = "the other provider needs CMake and doesn't cross-compile as easily")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("ring supports TLS 1.2 and 1.3")
        .with_root_certificates(roots)
        .with_no_client_auth();
    let name = match host {
        Host::Domain(name) => ServerName::try_from(name.to_owned()).map_err(|error| error.to_string())?,
        Host::Ipv4(ip) => ip.into(),
        Host::Ipv6(ip) => ip.into(),
    };
    TlsConnector::from(Arc::new(config)).connect(name, stream).await.map_err(|error| {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
                "the server's certificate is from an unknown issuer".to_owned()
            }
            _ => format!("TLS failed: {error}"),
        }
    })
}
