//! Who a player is: by a ticket, which is a JWT that the game's backend signs with HS256, or as a guest.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use deltaplan_dispatch::Ticket;
use deltaplan_link::player::Player;
use deltaplan_link::{Refusal, Time, check_name};
use deltaplan_matches::Reason;
use deltaplan_protocol::v1::AddonLogin;
use deltaplan_transport::secret::Secret;
use deltaplan_zone::login::guest_id;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, get_current_timestamp};
use serde_json::json;
use serde_json::value::RawValue;

use crate::numbers::Number;

/// The furthest that a ticket's expiry may lie ahead.
pub const MAX_LIFETIME: Duration = Duration::from_secs(3600);
/// By how much the backend's clock may differ from ours.
const LEEWAY_S: u64 = 5;
/// RFC 7518 asks this of HS256. Each player holds a ticket, against which guesses at the key can be tried offline.
const MIN_KEY_BYTES: usize = 32;

pub fn checked_key(key: Secret) -> Result<Secret> {
    let bytes = key.expose().len();
    ensure!(
        bytes >= MIN_KEY_BYTES,
        "the ticket key has {} bits, and needs 256: {MIN_KEY_BYTES} characters or more, as `openssl rand -hex 32` prints",
        bytes * 8
    );
    Ok(key)
}

/// With no `code` it names just the player.
pub fn make(key: &Secret, player_id: &str, code: Option<&str>, lifetime: Duration) -> Result<String> {
    let mut claims = json!({"sub": player_id, "exp": get_current_timestamp() + lifetime.as_secs()});
    if let Some(code) = code {
        claims["zone"] = code.into();
        claims["jti"] = hex::encode(&deltaplan_transport::random_seed()[..16]).into();
    }
    sign(key, &claims)
}

fn sign(key: &Secret, claims: &impl serde::Serialize) -> Result<String> {
    let key = EncodingKey::from_secret(key.expose().as_bytes())?;
    Ok(jsonwebtoken::encode(&Header::new(Algorithm::HS256), claims, &key)?)
}

/// Reads a ticket for one zone.
pub fn read(key: &Secret, ticket: &str) -> Result<Ticket, Refusal> {
    let claims = Claims::read(key, ticket)?;
    if !claims.has("zone") {
        return Err(malformed(
            "the ticket has no claim \"zone\": one that names just a player is for set_player",
        ));
    }
    Ok(Ticket { id: claims.text("jti")?, player_id: claims.text("sub")?, code: claims.text("zone")? })
}

/// `challenge` is that of the login's connection.
pub fn read_login(
    key: Option<&Secret>,
    allows_guests: bool,
    now: Time,
    login: &AddonLogin,
    challenge: &[u8],
) -> Result<Player, Refusal> {
    let no_player = |text| Refusal::new(Reason::NO_PLAYER, text);
    if login.ticket.is_empty() {
        let id = guest_id(login, challenge).filter(|_| allows_guests);
        let id = id.ok_or_else(|| no_player("the server allows no guests: a player needs a ticket"))?;
        return Ok(Player { id, name: None, expires_at: f64::INFINITY });
    }
    let claims = Claims::read(key.ok_or_else(|| no_player("the server has no ticket key"))?, &login.ticket)?;
    // Such a ticket is good only once, and games show it to whichever server has their zone.
    if claims.has("zone") {
        return Err(Refusal::new(
            Reason::TICKET_FOREIGN,
            "the ticket is for one zone, and so for set_ticket",
        ));
    }
    let name = claims.has("name").then(|| claims.text("name")).transpose()?;
    Ok(Player { id: claims.text("sub")?, name, expires_at: now + claims.seconds_left() })
}

/// Numbers stay as they were written, because a long one has no exact float.
struct Claims(HashMap<String, Box<RawValue>>);

impl Claims {
    /// No refusal repeats any of the ticket.
    fn read(key: &Secret, ticket: &str) -> Result<Self, Refusal> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.leeway = LEEWAY_S;
        validation.validate_aud = false;
        validation.validate_nbf = true;
        let key = DecodingKey::from_secret(key.expose().as_bytes()).expect("a secret isn't empty");
        let claims = Self(
            jsonwebtoken::decode(ticket, &key, &validation)
                .map_err(|error| refusal_for(error.kind()))?
                .claims,
        );
        if claims.seconds_left() > (MAX_LIFETIME.as_secs() + 2 * LEEWAY_S) as f64 {
            return Err(malformed(
                "the ticket's claim \"exp\" must be in Unix seconds, and at most an hour ahead",
            ));
        }
        Ok(claims)
    }

    fn json(&self, claim: &str) -> &str {
        self.0.get(claim).map_or("null", |value| value.get())
    }

    fn has(&self, claim: &str) -> bool {
        self.json(claim) != "null"
    }

    /// It includes the leeway.
    fn seconds_left(&self) -> f64 {
        self.json("exp").parse().unwrap_or(0.0) + LEEWAY_S as f64 - get_current_timestamp() as f64
    }

    fn text(&self, claim: &str) -> Result<String, Refusal> {
        let text = match Number::parse(self.json(claim)) {
            Some(Number::Whole(digits)) => Some(digits),
            Some(Number::Fraction(text)) => Some(text.to_owned()),
            Some(Number::Rounded) => {
                let cause = "is a float too large to be exact: give it as a string";
                return Err(malformed(&format!("the ticket's claim {claim:?} {cause}")));
            }
            None => serde_json::from_str(self.json(claim)).ok(),
        };
        let error =
            || malformed(&format!("the ticket's claim {claim:?} must be 1 to 64 characters, or a number"));
        text.filter(|text| check_name(claim, text).is_ok()).ok_or_else(error)
    }
}

fn malformed(text: &str) -> Refusal {
    Refusal::new(Reason::TICKET_MALFORMED, text)
}

fn refusal_for(error: &ErrorKind) -> Refusal {
    let (reason, text) = match error {
        ErrorKind::InvalidSignature => (Reason::TICKET_FORGED, "isn't signed with the server's key"),
        ErrorKind::InvalidAlgorithm => (Reason::TICKET_FORGED, "isn't signed with HS256"),
        ErrorKind::ExpiredSignature => (Reason::TICKET_EXPIRED, "has expired"),
        ErrorKind::ImmatureSignature => (Reason::TICKET_EXPIRED, "isn't valid yet"),
        ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
            return malformed(&format!("the ticket's claim {claim:?} must be a time in Unix seconds"));
        }
        _ => (Reason::TICKET_MALFORMED, "is no JWT that is signed with HS256"),
    };
    Refusal::new(reason, format!("the ticket {text}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_float_is_its_int_and_two_ids_never_become_one() -> Result<()> {
        let folder = deltaplan_testkit::scratch()?;
        std::fs::write(folder.path().join("key"), "k".repeat(32))?;
        let key = Secret::read(Some(&folder.path().join("key")), "").ok().flatten().expect("it is sound");
        for (written, id) in [
            ("42", Ok("42")),
            ("42.0", Ok("42")),
            ("4.2E3", Ok("4200")),
            ("-7.00", Ok("-7")),
            ("0.0", Ok("0")),
            ("9007199254740991.0", Ok("9007199254740991")),
            (r#""42.0""#, Ok("42.0")),
            ("0.25", Ok("0.25")),
            ("42.00000000000000001", Ok("42.00000000000000001")),
            ("1e-999", Ok("1e-999")),
            ("76561198000000001", Ok("76561198000000001")),
            ("340282366920938463463374607431768211457", Ok("340282366920938463463374607431768211457")),
            ("9007199254740993.0", Err("give it as a string")),
            ("7.6561198e16", Err("give it as a string")),
            ("true", Err("or a number")),
        ] {
            let exp = get_current_timestamp() + 60;
            let claims =
                format!(r#"{{"sub": {written}, "jti": {written} , "zone": 4721.0, "exp": {exp}.5}}"#);
            let ticket = sign(&key, &RawValue::from_string(claims)?)?;
            match (read(&key, &ticket), id) {
                (Ok(it), Ok(id)) => assert_eq!([it.player_id, it.id, it.code], [id, id, "4721"]),
                (Err(refusal), Err(cause)) => {
                    assert!(refusal.text.contains(cause), "{written}: {}", refusal.text)
                }
                (other, _) => panic!("{written}: {other:?}"),
            }
        }
        Ok(())
    }
}
