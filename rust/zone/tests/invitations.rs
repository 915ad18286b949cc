//! Invitations as chats pass them on, and passwords as people type them.

use std::net::{IpAddr, SocketAddr};

use deltaplan_zone::access::{Password, ZoneSecret};
use deltaplan_zone::address::{Address, AddressError, PlugInAddress};
use deltaplan_zone::invitation::{Invitation, InvitationError, MAX_ADDRESSES};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use proptest::sample::{Index, select};

/// What version 1 looks like. Players keep invitations, so it must go on reading the same.
const KNOWN: &str = "dpinv12m13rj84g4r2m0250j28g023dr0000000000000000002j6a0t2dvq6wst5wqq4sbcc5wjwsbrc5pq\
                     0v3548576x35c5pkmdsp6mv2m5070w3ge1r70w3ge1r70w3ge1r70w3ge1zmrfw4p";

const SURROUNDINGS: [(&str, &str); 12] = [
    ("", ""),
    ("Join me: ", ". See you at 8!"),
    ("\"", "\","),
    ("«", "»"),
    ("`", "`"),
    ("```\n", "\n```"),
    ("||**", "**||"),
    ("(<https://game.example/join#", ">)"),
    ("[join](https://game.example/?i=", "&utm_source=chat)"),
    ("[12:01] Коля: 100% заходи ", "、早く"),
    ("my dpinvestment: ", "thanks"),
    ("mygame://join/", "/"),
];
const INSERTS: [&str; 14] = [
    " ", "\n", "\r\n", "\n> ", "-\n", "=\r\n", "\t", "\u{a0}", "\u{ad}", "\u{200b}", "\u{2060}", "\u{feff}",
    "<wbr>", "&shy;",
];

fn address(typed: &str) -> Address {
    Address::parse(typed, |scheme| scheme == "steam").unwrap()
}

fn known() -> Invitation {
    let addresses = ["192.168.1.20", "[2001:db8::5]:9000", "wss://relay.example", "steam:7656"].map(address);
    Invitation::new("4721", ZoneSecret::from_bytes(&[7; 20]), addresses).unwrap()
}

fn any_invitation() -> impl Strategy<Value = Invitation> {
    let address = prop_oneof![
        (any::<IpAddr>(), prop_oneof![Just(8080), 1..=u16::MAX]).prop_map(|it| SocketAddr::from(it).into()),
        "wss?://[a-w]{1,12}\\.example(:[1-9][0-9]{0,3})?(/v1/ws|/[a-zA-Z]{1,6}\\.?)?(\\?key=[a-zA-Z/.]{1,20})?"
            .prop_map(|url| Address::from_url(&url).unwrap()),
        "steam:[0-9A-Za-zя]{1,17}".prop_map(|text| Address::PlugIn(PlugInAddress::parse(&text).unwrap())),
    ];
    (1000..100_000_000u32, any::<Option<[u8; 20]>>(), prop::collection::vec(address, 1..12)).prop_map(
        |(code, secret, addresses)| {
            let secret = secret.and_then(|bytes| ZoneSecret::from_bytes(&bytes));
            Invitation::new(&code.to_string(), secret, addresses).unwrap()
        },
    )
}

proptest! {
    #[test]
    fn an_invitation_survives_all_that_chats_do_to_it(
        invitation in any_invitation(),
        (before, after) in select(&SURROUNDINGS[..]),
        inserts in prop::collection::vec((any::<Index>(), select(&INSERTS[..])), 0..8),
        respelling in prop::collection::vec(0..6u8, 1..9),
        link_depth in 0..3,
    ) {
        let word = invitation.to_string();
        prop_assert!(word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit()));
        let respell = |(letter, way): (char, &u8)| match way {
            0 => letter.to_ascii_uppercase().to_string(),
            1 => char::from_u32(u32::from(letter) + 0xfee0).unwrap().to_string(),
            2 => format!("%{:02X}", u32::from(letter)),
            _ => letter.to_string(),
        };
        let mut pieces = Vec::from_iter(word.chars().zip(respelling.iter().cycle()).map(respell));
        for (place, insert) in inserts {
            pieces.insert(place.index(pieces.len()), insert.to_owned());
        }
        let text = (0..link_depth).fold(format!("{before}{}{after}", pieces.concat()), |text, _| {
            format!("https://safe.example/?url={}&id=1", utf8_percent_encode(&text, NON_ALPHANUMERIC))
        });
        prop_assert_eq!(Invitation::find(&text), Some(Ok(invitation)), "{}", text);
    }

    #[test]
    fn one_that_is_cut_off_says_so(invitation in any_invitation(), end in any::<Index>()) {
        let word = invitation.to_string();
        let start = &word[..5 + end.index(word.len() - 5)];
        prop_assert_eq!(Invitation::find(&format!("{start}…")), Some(Err(InvitationError::CutOff)));
        // The label of a link is often its start.
        prop_assert_eq!(Invitation::find(&format!("[{start}…](#{word})")), Some(Ok(invitation)));
    }

    #[test]
    fn a_typing_error_never_gives_another_invitation(
        invitation in any_invitation(),
        place in any::<Index>(),
        removed in 0..3usize,
        typed in "[a-z0-9]{0,2}",
    ) {
        let mut word = invitation.to_string();
        let start = 6 + place.index(word.len() - 8);
        word.replace_range(start..start + removed, &typed);
        let found = Invitation::find(&format!("{word} and some more words")).expect("its start is whole");
        prop_assert!(found.is_err() || found == Ok(invitation));
    }

    #[test]
    fn ordinary_text_holds_none(text in "\\PC{0,80}") {
        prop_assert_eq!(Invitation::find(&text), None);
    }
}

#[test]
fn version_1_keeps_its_spelling() {
    assert_eq!(known().to_string(), KNOWN);
    let misread = KNOWN.replace('0', "O").replace('1', "l").to_uppercase().replace('I', "İ");
    assert_eq!(Invitation::find(&misread), Some(Ok(known())));
}

#[test]
fn the_usual_ones_fit_one_line() {
    let length =
        |typed| Invitation::new("4721", known().secret(), [address(typed)]).unwrap().to_string().len();
    assert_eq!([length("192.168.1.20"), length("wss://relay.example.com")], [64, 95]);
}

#[test]
fn a_newer_version_and_two_invitations_are_named() {
    assert_eq!(Invitation::find(&KNOWN.replacen("dpinv1", "dpinv2", 1)), Some(Err(InvitationError::Newer)));
    let other = Invitation::new("4722", None, [address("relay.example")]).unwrap();
    assert_eq!(
        Invitation::find(&format!("{KNOWN} or {other} {KNOWN}")),
        Some(Err(InvitationError::Ambiguous))
    );
    assert_eq!(Invitation::find(&format!("[{KNOWN}](#{KNOWN})")), Some(Ok(known())));
}

#[test]
fn addresses_that_repeat_or_do_not_fit_are_left_out() {
    let long = address(&format!("wss://relay.example/{}", "x".repeat(1000)));
    let many = (0..40).map(|number| address(&format!("10.0.0.{}", number / 2)));
    let invitation =
        Invitation::new("4721", known().secret(), [long.clone()].into_iter().chain(many)).unwrap();
    assert_eq!(invitation.addresses().len(), MAX_ADDRESSES);
    assert_eq!(invitation.addresses()[1], address("10.0.0.1"));
    assert_eq!(Invitation::new("4721", None, [long]), None);
}

#[test]
fn a_transport_that_the_game_lacks_is_skipped_or_else_named() {
    assert_eq!(known().within_reach(|_| false, "").unwrap().addresses().len(), 3);
    let addresses = ["10.0.0.1", "ws://relay.example", "localhost", "[::1]", "wss://relay.example"];
    let addresses = addresses.map(|typed| Address::parse(typed, |_| false).unwrap());
    let on_page = |count, page| {
        let invitation = Invitation::new("4721", known().secret(), addresses[..count].to_vec()).unwrap();
        invitation.within_reach(|_| false, page).map(|it| it.addresses().len())
    };
    assert_eq!((on_page(5, "http://localhost/"), on_page(5, "https://game.example/")), (Ok(5), Ok(3)));
    assert_eq!(on_page(2, "https://game.example/"), Err(AddressError::Insecure("10.0.0.1:8080".to_owned())));
    let only = Invitation::new("4721", None, [address("steam:7656")]).unwrap();
    assert_eq!(only.within_reach(|_| false, ""), Err(AddressError::NoTransport("steam".to_owned())));
}

#[test]
fn an_invitation_is_never_dialed_as_a_name_and_its_secret_is_never_printed() {
    assert_eq!(Address::parse(KNOWN, |_| false), Err(AddressError::Invitation));
    assert_eq!(
        format!("{:?} {:?}", known().secret(), Password::new("x")),
        "Some(ZoneSecret(…)) Some(Password(…))"
    );
}

#[test]
fn a_password_is_the_same_from_any_keyboard() {
    let plain = Password::new("Café's \"7\" -- ok...");
    for typed in [" Cafe\u{301}’s  “７” — ok… ", "Café's\u{a0}\"7\"\u{200b} -- ok...\n"] {
        assert_eq!(Password::new(typed), plain, "{typed}");
    }
    assert_ne!(Password::new("café's \"7\" -- ok..."), plain);
    assert_eq!(Password::new(" \u{200b}"), None);
}
