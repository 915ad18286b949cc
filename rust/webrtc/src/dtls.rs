//! One DTLS 1.2 association, with the other end known by its certificate's fingerprint.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::Arc;
use std::time::Instant;

use bytes::{Bytes, BytesMut};
use deltaplan_link::time::Time;
use rtc_crypto::{HashAlgorithm, RTCCryptoProvider};
use rtc_dtls::cipher_suite::CipherSuiteId;
use rtc_dtls::config::{ClientAuthType, ConfigBuilder, ExtendedMasterSecretType, HandshakeConfig};
use rtc_dtls::crypto::Certificate;
use rtc_dtls::endpoint::{Endpoint, EndpointEvent};
use rtc_dtls::extension::extension_use_srtp::SrtpProtectionProfile;
use rtc_shared::TransportProtocol;
use rtc_shared::error::Error;

use crate::clock::Clock;

const CHANGE_CIPHER_SPEC: u8 = 20;
const ALERT: u8 = 21;
const HANDSHAKE: u8 = 22;
const APPLICATION_DATA: u8 = 23;
const RECORD_HEADER_BYTES: usize = 13;

/// The library keys associations by address, but ICE may move ours. So each has an `Endpoint` and this name.
const NOWHERE: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 1));
/// It leaves room for the STUN and TURN around a handshake.
const MTU: usize = 1000;
/// The library's own waits double and carry over to the next flight, so a few losses would cost many seconds.
const FIRST_RETRY_S: f64 = 0.25;
const LAST_RETRY_S: f64 = 1.0;
const MAX_RETRIES: usize = 20;
const REPLAY_WINDOW: usize = 256;

/// An endpoint's certificate.
pub struct Identity {
    provider: Arc<dyn RTCCryptoProvider>,
    certificate: Certificate,
    pub fingerprint: Vec<u8>,
}

impl Identity {
    pub fn new(provider: Arc<dyn RTCCryptoProvider>) -> Result<Self, String> {
        let certificate = Certificate::generate_self_signed([], provider.crypto())
            .map_err(|error| format!("can't make a DTLS certificate: {error}"))?;
        let fingerprint = provider.crypto().hash(HashAlgorithm::Sha256, &certificate.certificate[0]);
        let fingerprint = fingerprint.map_err(|error| format!("can't hash the DTLS certificate: {error}"))?;
        Ok(Self { provider, certificate, fingerprint })
    }

    fn config(&self, is_client: bool, expected: Vec<u8>, is_browser: bool) -> Result<HandshakeConfig, Error> {
        let provider = self.provider.clone();
        // A browser asks for SRTP even without media, and the library refuses what it can't match.
        let srtp = [
            SrtpProtectionProfile::Srtp_Aead_Aes_128_Gcm,
            SrtpProtectionProfile::Srtp_Aes128_Cm_Hmac_Sha1_80,
        ];
        ConfigBuilder::default()
            .with_crypto_provider(self.provider.clone())
            .with_certificates(vec![self.certificate.clone()])
            .with_cipher_suites(vec![CipherSuiteId::Tls_Ecdhe_Ecdsa_With_Aes_128_Gcm_Sha256])
            .with_srtp_protection_profiles(if is_browser { srtp.to_vec() } else { Vec::new() })
            .with_extended_master_secret(ExtendedMasterSecretType::Require)
            .with_client_auth(ClientAuthType::RequireAnyClientCert)
            // No authority signs these certificates. The fingerprint, which came by the server, stands in for one.
            .with_insecure_skip_verify(true)
            .with_verify_peer_certificate(Some(Arc::new(move |chain, _| {
                let actual =
                    chain.first().and_then(|der| provider.crypto().hash(HashAlgorithm::Sha256, der).ok());
                if actual.as_ref() == Some(&expected) {
                    Ok(())
                } else {
                    Err(Error::Other("the other end's certificate doesn't match its fingerprint".into()))
                }
            })))
            .with_server_name("deltaplan".into())
            .with_mtu(MTU)
            .with_maximum_retransmit_number(MAX_RETRIES)
            .with_replay_protection_window(REPLAY_WINDOW)
            .build(is_client, None)
    }
}

pub struct Dtls {
    endpoint: Endpoint,
    /// A client's, until it has a route to begin on.
    unused_config: Option<Arc<HandshakeConfig>>,
    is_client: bool,
    is_open: bool,
    /// The library's timer. It changes whenever a flight is sent.
    timer: Option<Instant>,
    retry_at: Option<Time>,
    retry_s: f64,
}

impl Dtls {
    pub fn new(
        identity: &Identity,
        is_client: bool,
        fingerprint: Vec<u8>,
        is_browser: bool,
    ) -> Result<Self, String> {
        let config = Arc::new(identity.config(is_client, fingerprint, is_browser).map_err(failure)?);
        Ok(Self {
            endpoint: Endpoint::new(NOWHERE, TransportProtocol::UDP, (!is_client).then(|| config.clone())),
            unused_config: is_client.then_some(config),
            is_client,
            is_open: false,
            timer: None,
            retry_at: None,
            retry_s: FIRST_RETRY_S,
        })
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Begins a client's handshake, or repeats a flight that is overdue.
    pub fn advance(&mut self, clock: &Clock) -> Result<(), String> {
        if let Some(config) = self.unused_config.take() {
            self.endpoint.connect(clock.instant(), NOWHERE, config, None).map_err(failure)?;
        } else if let Some(timer) = self.timer
            && self.retry_at.is_some_and(|at| at <= clock.now())
        {
            self.endpoint.handle_timeout(NOWHERE, timer).map_err(failure)?;
            self.retry_s = (self.retry_s * 1.3).min(LAST_RETRY_S);
            self.timer = None;
        }
        self.follow_timer(clock.now());
        Ok(())
    }

    /// Reads records of the handshake.
    pub fn handle_handshake(&mut self, clock: &Clock, records: &[u8]) -> Result<(), String> {
        if self.is_open {
            // A server repeats its last flight for a client that lacks it. If the client did too, they would go on.
            if !self.is_client {
                let _ = self.endpoint.read(clock.instant(), NOWHERE, None, records.into());
            }
        } else if self.unused_config.is_none() {
            let events =
                self.endpoint.read(clock.instant(), NOWHERE, None, records.into()).map_err(failure)?;
            if events.iter().any(|event| matches!(event, EndpointEvent::PeerClosed)) {
                return Err(CLOSED.into());
            }
            self.is_open = events.iter().any(|event| matches!(event, EndpointEvent::HandshakeComplete));
            self.follow_timer(clock.now());
        }
        Ok(())
    }

    /// Decrypts one record. Junk, a repeat and another association's record give nothing.
    pub fn decrypt(&mut self, clock: &Clock, record: &[u8]) -> Result<Option<BytesMut>, String> {
        if !self.is_open {
            return Ok(None);
        }
        match self.endpoint.read(clock.instant(), NOWHERE, None, record.into()).map(|mut events| events.pop())
        {
            Ok(Some(EndpointEvent::ApplicationData(data))) => Ok(Some(data)),
            // An open association heeds only alerts that it could decrypt.
            Ok(Some(EndpointEvent::PeerClosed)) | Err(Error::ErrAlertFatalOrClose) => Err(CLOSED.into()),
            _ => Ok(None),
        }
    }

    pub fn encrypt(&mut self, clock: &Clock, data: &[u8]) {
        // It fails only once the association is closed, which `decrypt` has reported.
        let _ = self.endpoint.write(clock.instant(), NOWHERE, data);
    }

    /// Tells the other end, which then needn't wait for the silence.
    pub fn close(&mut self, clock: &Clock) {
        if self.is_open {
            self.endpoint.stop(clock.instant(), NOWHERE);
        }
    }

    pub fn poll_transmit(&mut self) -> Option<Bytes> {
        self.endpoint.poll_transmit().map(|transmit| transmit.message.freeze())
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.retry_at
    }

    fn follow_timer(&mut self, now: Time) {
        let timer = self.endpoint.poll_timeout(&NOWHERE).filter(|_| !self.is_open);
        if timer != self.timer || timer.is_none() {
            self.timer = timer;
            self.retry_at = timer.map(|_| now + self.retry_s);
        }
    }
}

const CLOSED: &str = "the other end has closed the path";

fn failure(error: Error) -> String {
    match error {
        Error::ErrAlertFatalOrClose => "the other end has refused the DTLS handshake".into(),
        Error::ErrInvalidFsmTransition => "the other end has not finished the DTLS handshake".into(),
        Error::Other(reason) => reason,
        error => format!("DTLS has failed: {error}"),
    }
}

/// The whole records at the start of a datagram.
pub fn records(mut datagram: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let &[.., high, low] = datagram.first_chunk::<RECORD_HEADER_BYTES>()?;
        let record;
        (record, datagram) =
            datagram.split_at_checked(RECORD_HEADER_BYTES + usize::from(u16::from_be_bytes([high, low])))?;
        (record.len() > RECORD_HEADER_BYTES).then_some(record)
    })
}

/// Whether this record is data or an alert, under the keys of a finished handshake.
pub fn is_encrypted(record: &[u8]) -> bool {
    matches!(record, [ALERT | APPLICATION_DATA, _, _, 0, 1, ..])
}

/// Whether a handshake can use this record. Anyone could forge a plain alert, and the library gives up at one.
pub fn is_handshake(record: &[u8]) -> bool {
    record[0] == HANDSHAKE || record[0] == CHANGE_CIPHER_SPEC && record[RECORD_HEADER_BYTES..] == [1]
}
