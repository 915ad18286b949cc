//! Logins that a TURN server checks by a shared secret, as coturn does with `use-auth-secret`.

use base64::prelude::{BASE64_STANDARD, Engine};
use deltaplan_protocol::v1::AddonTurn;
use rtc_crypto::HmacAlgorithm;

/// A login for the server at `address` that is good until the Unix time `expires`. It doesn't show the secret.
pub fn turn_login(address: &str, secret: &str, expires: u64) -> Result<AddonTurn, String> {
    let username = format!("{expires}:deltaplan");
    let mut signature = [0; 20];
    rtc_crypto::default_provider()
        .and_then(|provider| provider.crypto().new_hmac(HmacAlgorithm::Sha1, secret.as_bytes()))
        .and_then(|mut mac| mac.sign(&[username.as_bytes()], &mut signature))
        .map_err(|error| format!("can't sign a TURN login: {error}"))?;
    Ok(AddonTurn { address: address.to_owned(), username, password: BASE64_STANDARD.encode(signature) })
}
