//! `wss://` through a TLS proxy in front of a `LocalServer`.

use std::sync::Arc;

use anyhow::Result;
use deltaplan_testkit::isolated;
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::harness::{PATIENCE, Stage};

pub type Authority = CertifiedIssuer<'static, KeyPair>;

pub fn authority(name: &str) -> Result<Authority> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    Ok(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?)
}

pub fn certify(authority: &Authority, host_name: &str, last_year: i32) -> Result<(Certificate, KeyPair)> {
    let key = KeyPair::generate()?;
    let mut params = CertificateParams::new([host_name.to_owned()])?;
    params.not_after = date_time_ymd(last_year, 12, 31);
    Ok((params.signed_by(&key, authority)?, key))
}

/// Starts a proxy to 127.0.0.1:8080, which runs until the test's process ends, and returns its port.
fn proxy(authority: &Authority, host_name: &str, last_year: i32) -> Result<u16> {
    let (certificate, key) = certify(authority, host_name, last_year)?;
    let chain = vec![certificate.der().clone()];
    #[allow(deprecated, reason = "rustls wants post-quantum ciphers, which ring lacks")]
    let config = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let port = listener.local_addr()?.port();
    std::thread::spawn(move || runtime.block_on(serve(listener, Arc::new(config).into())));
    Ok(port)
}

async fn serve(listener: TcpListener, acceptor: TlsAcceptor) {
    while let Ok((client, _)) = listener.accept().await {
        let handshake = acceptor.accept(client);
        tokio::spawn(async move {
            let mut client = handshake.await?;
            let mut server = TcpStream::connect("127.0.0.1:8080").await?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await
        });
    }
}

#[test]
fn good_certificates_are_trusted_and_bad_ones_named() -> Result<()> {
    isolated(|| {
        let (public, club) = (authority("A public authority")?, authority("The club's own")?);
        let stage = Stage::new()?;
        stage.project().write("system_roots.pem", public.pem())?;
        stage.project().write("club.pem", club.pem())?;
        let ports = [
            format!("public={}", proxy(&public, "localhost", 2999)?),
            format!("club={}", proxy(&club, "localhost", 2999)?),
            format!("expired={}", proxy(&public, "localhost", 2001)?),
            format!("misnamed={}", proxy(&public, "other.test", 2999)?),
        ];
        let launch = stage.project().launch("tls").args(["cases/tls.gd"]).args(ports);
        let launch = launch.env("SSL_CERT_FILE", stage.project().path().join("system_roots.pem"));
        launch.start()?.finish(PATIENCE).map(drop)
    })
}
