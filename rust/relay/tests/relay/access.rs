//! Zones that need an invitation or a password. The proofs are made here from the contract's words alone.

use deltaplan_protocol::v1::{AddonAccess, AddonCredentials, AddonEntry, AddonInvitation, Welcome};
use deltaplan_relay::{ConnId, Limits, Origin, RelayConfig};
use ed25519_dalek::{Signer, SigningKey};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use crate::rig::{ELSEWHERE, HOME, Rig, VERSION, keep_seat, kind};

const SALT: [u8; 16] = [3; 16];

struct Game {
    conn: ConnId,
    id: String,
    challenge: Vec<u8>,
}

struct Zone {
    creator: Game,
    code: String,
    secret: Vec<u8>,
}

fn greet(rig: &mut Rig, conn: ConnId) -> Game {
    let features = ["channel", "streams", "invitations"];
    rig.send(conn, json!({"hello": {"gameVersion": VERSION, "addonFeatures": features}}));
    let welcome: Welcome = serde_json::from_value(rig.read(conn)[0]["welcome"].take()).unwrap();
    Game { conn, id: welcome.your_id, challenge: welcome.addon_challenge }
}

fn game(rig: &mut Rig, address: &str) -> Game {
    let conn = rig.connect(address);
    greet(rig, conn)
}

fn invitation_in(frames: &[Value]) -> Option<AddonInvitation> {
    frames.iter().find_map(|frame| serde_json::from_value(frame.get("addonInvitation")?.clone()).ok())
}

fn create(rig: &mut Rig, access: AddonAccess) -> Zone {
    let creator = game(rig, HOME);
    let entry = AddonEntry { access: Some(Box::new(access)), needs_no_code: true, ..AddonEntry::default() };
    rig.send(creator.conn, json!({"createZone": {"addonEntry": entry}}));
    let frames = rig.read(creator.conn);
    let code = frames[0]["zoneCreated"]["code"].as_str().unwrap().to_owned();
    Zone { creator, code, secret: invitation_in(&frames).unwrap().secret }
}

fn invited_only() -> AddonAccess {
    AddonAccess { is_invited_only: true, ..AddonAccess::default() }
}

/// The relay can't tell how a key was derived, so these skip the slow rounds.
fn key(password: u8) -> SigningKey {
    SigningKey::from_bytes(&[password; 32])
}

fn behind(password: u8) -> AddonAccess {
    let password_key = key(password).verifying_key().to_bytes().to_vec();
    AddonAccess { password_salt: SALT.to_vec(), password_key, ..AddonAccess::default() }
}

fn invitation(secret: &[u8], game: &Game) -> AddonCredentials {
    let mac = Hmac::<Sha256>::new_from_slice(secret).unwrap().chain_update("deltaplan guest ");
    let invitation_proof = mac.chain_update(&game.challenge).finalize().into_bytes().to_vec();
    AddonCredentials { zone_id: secret[..4].to_vec(), invitation_proof, ..AddonCredentials::default() }
}

fn password(password: u8, game: &Game) -> AddonCredentials {
    let password_proof =
        key(password).sign(&[b"deltaplan password ", &game.challenge[..]].concat()).to_bytes().to_vec();
    AddonCredentials { has_password: true, password_proof, ..AddonCredentials::default() }
}

fn ask(rig: &mut Rig, game: &Game, code: &str, shown: AddonCredentials) -> Vec<Value> {
    let entry = AddonEntry {
        stream_secret: game.id.clone(),
        credentials: Some(Box::new(shown)),
        ..AddonEntry::default()
    };
    rig.send(game.conn, json!({"joinZone": {"code": code, "addonEntry": entry}}));
    rig.read(game.conn)
}

/// `zoneJoined`, or else the only answer.
fn join(rig: &mut Rig, game: &Game, code: &str, shown: AddonCredentials) -> String {
    let kinds = Vec::from_iter(ask(rig, game, code, shown).iter().map(kind));
    if kinds.iter().any(|kind| kind == "zoneJoined") { "zoneJoined".to_owned() } else { kinds.join(" ") }
}

#[test]
fn a_code_lets_nobody_into_a_restricted_zone() {
    for (access, refusal) in [(invited_only(), "NOT_INVITED"), (behind(1), "PASSWORD_NEEDED")] {
        let mut rig = Rig::new();
        let zone = create(&mut rig, access);
        let (old, new) = (rig.pilot(), game(&mut rig, HOME));
        assert_eq!(rig.ask(old.conn, json!({"joinZone": {"code": zone.code}})), [refusal]);
        assert_eq!(join(&mut rig, &new, &zone.code, AddonCredentials::default()), refusal);
        assert_eq!(join(&mut rig, &new, "", AddonCredentials::default()), refusal);
        assert_eq!(join(&mut rig, &new, &zone.code, invitation(&zone.secret, &new)), "zoneJoined");
    }
}

#[test]
fn a_password_gets_its_salt_and_then_a_seat_but_not_in_a_zone_for_the_invited() {
    let mut rig = Rig::new();
    let (zone, guest) = (create(&mut rig, behind(1)), game(&mut rig, HOME));
    let unproved = AddonCredentials { has_password: true, ..AddonCredentials::default() };
    let salt = json!({"addonPasswordSalt": {"salt": "AwMDAwMDAwMDAwMDAwMDAw=="}});
    assert_eq!(ask(&mut rig, &guest, &zone.code, unproved), [salt]);
    assert_eq!(join(&mut rig, &guest, &zone.code, password(2, &guest)), "WRONG_PASSWORD");
    let strict = create(&mut rig, AddonAccess { is_invited_only: true, ..behind(1) });
    assert_eq!(join(&mut rig, &guest, &strict.code, password(1, &guest)), "NOT_INVITED");
    assert_eq!(join(&mut rig, &guest, &zone.code, password(1, &guest)), "zoneJoined");
}

#[test]
fn a_proof_is_worthless_on_another_connection_and_in_another_zone() {
    let mut rig = Rig::new();
    let (zone, other) = (create(&mut rig, behind(1)), create(&mut rig, AddonAccess::default()));
    let (friend, listener) = (game(&mut rig, HOME), game(&mut rig, HOME));
    assert_eq!(join(&mut rig, &listener, &zone.code, password(1, &friend)), "WRONG_PASSWORD");
    assert_eq!(join(&mut rig, &listener, &zone.code, invitation(&zone.secret, &friend)), "NOT_INVITED");
    assert_eq!(join(&mut rig, &friend, &other.code, invitation(&zone.secret, &friend)), "ZONE_NOT_FOUND");

    // Nor does the server's own proof, which anyone can ask for, pass for a guest's.
    let asker = rig.connect(HOME);
    let shown = json!(invitation(&zone.secret, &listener));
    let challenge = json!(Welcome { addon_challenge: listener.challenge.clone(), ..Welcome::default() });
    rig.send(asker, json!({"probe": {"zoneId": shown["zoneId"], "challenge": challenge["addonChallenge"]}}));
    let proof = rig.read(asker)[0]["probe"]["invitationProof"].take();
    assert!(proof.is_string());
    let echoed =
        serde_json::from_value(json!({"zoneId": shown["zoneId"], "invitationProof": proof})).unwrap();
    assert_eq!(join(&mut rig, &listener, &zone.code, echoed), "NOT_INVITED");
}

#[test]
fn wrong_passwords_and_secrets_use_up_the_failed_joins_of_an_address() {
    let mut rig = Rig::limited(Limits { failed_joins: 2, ..Limits::default() });
    let (zone, guesser) = (create(&mut rig, behind(1)), game(&mut rig, ELSEWHERE));
    let guess = [&zone.secret[..4], &[0; 16]].concat();
    assert_eq!(join(&mut rig, &guesser, &zone.code, AddonCredentials::default()), "PASSWORD_NEEDED");
    assert_eq!(join(&mut rig, &guesser, &zone.code, password(2, &guesser)), "WRONG_PASSWORD");
    assert_eq!(join(&mut rig, &guesser, &zone.code, invitation(&guess, &guesser)), "NOT_INVITED");
    assert_eq!(join(&mut rig, &guesser, &zone.code, password(1, &guesser)), "LIMIT_REACHED");
    let friend = game(&mut rig, HOME);
    assert_eq!(join(&mut rig, &friend, &zone.code, password(1, &friend)), "zoneJoined");
}

#[test]
fn pilots_on_plug_in_transports_share_their_guesses_and_an_invitation_still_works() {
    let mut rig = Rig::limited(Limits { failed_joins: 2, ..Limits::default() });
    let zone = create(&mut rig, behind(1));
    let answers = [0, 1, 2, 3].map(|turn| {
        let conn = rig.relay.handle_connect(0.0, Origin::PlugIn);
        let guest = greet(&mut rig, conn);
        let shown = if turn < 3 { password(2, &guest) } else { invitation(&zone.secret, &guest) };
        join(&mut rig, &guest, &zone.code, shown)
    });
    assert_eq!(answers, ["WRONG_PASSWORD", "WRONG_PASSWORD", "LIMIT_REACHED", "zoneJoined"]);
}

#[test]
fn a_kick_replaces_the_secret_of_a_restricted_zone_and_only_those_who_stay_learn_it() {
    for (access, is_replaced) in [(invited_only(), true), (behind(1), true), (AddonAccess::default(), false)]
    {
        let mut rig = Rig::with(RelayConfig { migrates: true, ..RelayConfig::default() });
        let (zone, pest) = (create(&mut rig, access), game(&mut rig, HOME));
        join(&mut rig, &pest, &zone.code, invitation(&zone.secret, &pest));
        rig.ask(pest.conn, keep_seat("pest"));
        rig.send(zone.creator.conn, json!({"addonChannel": {"kicks": [{"id": pest.id}]}}));
        assert_eq!(rig.kinds(pest.conn), ["KICKED"]);
        let renewed = invitation_in(&rig.read(zone.creator.conn));
        assert_eq!(renewed.is_some(), is_replaced);
        if let Some(renewed) = renewed {
            let disguised = game(&mut rig, HOME);
            assert_eq!(
                join(&mut rig, &disguised, &zone.code, invitation(&zone.secret, &disguised)),
                "NOT_INVITED"
            );
            assert_eq!(
                join(&mut rig, &disguised, &zone.code, invitation(&renewed.secret, &disguised)),
                "zoneJoined"
            );
        }
    }
}

#[test]
fn a_creator_can_choose_neither_the_secret_nor_a_key_that_nothing_fits() {
    let mut rig = Rig::new();
    assert_ne!(create(&mut rig, AddonAccess { secret: vec![0; 20], ..invited_only() }).secret, [0; 20]);
    let creator = game(&mut rig, HOME);
    for access in [
        AddonAccess { password_key: vec![1], ..behind(1) },
        AddonAccess { password_key: Vec::new(), ..behind(1) },
    ] {
        assert_eq!(
            rig.ask(creator.conn, json!({"createZone": {"addonEntry": {"access": access}}})),
            ["BAD_MESSAGE"]
        );
    }
}

#[test]
fn a_standalone_relay_stores_the_passwords_key_and_shows_it_to_no_pilot() {
    let mut rig = Rig::new();
    let zone = create(&mut rig, behind(1));
    rig.send(zone.creator.conn, keep_seat("creator"));
    let snapshot = rig.read(zone.creator.conn).pop().unwrap();
    assert_eq!(
        (kind(&snapshot).as_str(), snapshot["zoneSnapshot"].get("addonAccess")),
        ("zoneSnapshot", None)
    );
    let stored = rig.relay.stored().zones.remove(0).snapshot.addon_access;
    assert_eq!(stored, Some(AddonAccess { secret: zone.secret, ..behind(1) }));
}

#[test]
fn a_hosts_addresses_reach_each_guest_as_they_change_but_none_on_a_plug_in_transport() {
    let mut rig = Rig::new();
    let zone = create(&mut rig, AddonAccess::default());
    rig.relay.set_own_addresses(0.0, vec!["192.168.1.20:8080".parse().unwrap()]);
    assert_eq!(invitation_in(&rig.read(zone.creator.conn)).unwrap().addresses, ["192.168.1.20:8080"]);
    let conn = rig.relay.handle_connect(0.0, Origin::PlugIn);
    let far = greet(&mut rig, conn);
    let told = invitation_in(&ask(&mut rig, &far, &zone.code, AddonCredentials::default())).unwrap();
    assert_eq!((told.addresses, told.secret), (Vec::new(), zone.secret));
    rig.relay.set_own_addresses(0.0, vec!["10.0.0.2:8080".parse().unwrap()]);
    assert_eq!(invitation_in(&rig.read(far.conn)), None);
    assert_eq!(invitation_in(&rig.read(zone.creator.conn)).unwrap().addresses, ["10.0.0.2:8080"]);
}
