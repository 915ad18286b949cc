//! Invitations and passwords, through takeovers, merges and restarts.

use std::net::SocketAddr;

use deltaplan_zone::LobbySettings;
use deltaplan_zone::access::Password;
use deltaplan_zone::address::Address;
use deltaplan_zone::client::{Client, Event, Identity, Request, SavedSecret, ZoneRequest, ZoneSettings};
use deltaplan_zone::invitation::Invitation;
use serde_json::json;

use crate::lobby::token_of;
use crate::machine::Firewall;
use crate::net::{Net, PORT, steam_address};

const PASSWORD: &str = "Tailwind 7";
const ENTERED: &str = "zone_entered";

fn invited_only() -> ZoneSettings {
    ZoneSettings { invited_only: true, ..ZoneSettings::default() }
}

fn with_password(typed: &str) -> ZoneSettings {
    ZoneSettings { password: Password::new(typed), ..ZoneSettings::default() }
}

fn create(net: &mut Net, server: Option<usize>, settings: ZoneSettings) -> usize {
    let game = net.add_game();
    net.configure(game, settings);
    net.create_with(game, server, json!({}));
    publish_address(net, game);
    game
}

/// What a hosting game's driver does.
fn publish_address(net: &mut Net, host: usize) {
    let address = net.address_of(host);
    net.with_relay(host, |relay, now| relay.set_own_addresses(now, vec![address]));
    net.run(0.5);
}

fn invitation_of(net: &Net, game: usize) -> Invitation {
    Invitation::find(&net.machines[game].view.access.invitation).expect("the game has one").unwrap()
}

fn leading_to(invitation: &Invitation, addresses: &[SocketAddr]) -> Invitation {
    Invitation::new(invitation.code(), invitation.secret(), addresses.iter().copied().map(Address::from))
        .unwrap()
}

/// Gives the signal that has ended the attempt.
fn enter(
    net: &mut Net,
    game: usize,
    request: ZoneRequest,
    address: Address,
    saved: Option<SavedSecret>,
) -> String {
    net.with(game, |client, now| {
        client.enter_zone(now, request, saved);
        client.connect(now, Ok(address), Identity::new("Guest", "1"));
    });
    net.run_until(|net| !net.machines[game].signals(&["zone_"]).is_empty());
    net.machines[game].signals(&["zone_"]).join(" ")
}

fn accept_with(net: &mut Net, invitation: &Invitation, saved: Option<SavedSecret>) -> (usize, String) {
    let (game, first) = (net.add_game(), invitation.addresses()[0].clone());
    let signal = enter(net, game, ZoneRequest::Accept(invitation.clone()), first, saved);
    net.run(0.5);
    (game, signal)
}

fn accept(net: &mut Net, invitation: &Invitation) -> (usize, String) {
    accept_with(net, invitation, None)
}

/// A new game comes in by the invitation that `friend` has now.
fn invite(net: &mut Net, friend: usize) -> usize {
    let (game, signal) = accept(net, &invitation_of(net, friend));
    assert_eq!(signal, ENTERED);
    game
}

fn by_code(net: &mut Net, friend: usize, server: usize, password: &str) -> String {
    let (game, request) = (net.add_game(), ZoneRequest::Join(net.machines[friend].view.code.clone()));
    net.configure(game, with_password(password));
    enter(net, game, request, net.address_of(server).into(), None)
}

#[track_caller]
fn assert_password_holds(net: &mut Net, friend: usize, server: usize) {
    let signals = ["", "tailwind 7", " Tailwind　７ "].map(|typed| by_code(net, friend, server, typed));
    assert_eq!(signals, ["zone_error(PASSWORD_NEEDED)", "zone_error(WRONG_PASSWORD)", ENTERED]);
    assert!(net.machines[friend].view.access.needs_password);
    invite(net, friend);
}

fn kick(net: &mut Net, leader: usize, game: usize) {
    let id = net.machines[game].view.my_id.clone();
    net.ask(leader, Request::Kick { id, reason: String::new() }).unwrap();
    net.run(0.5);
}

#[test]
fn a_password_and_an_invitation_outlive_a_relays_restart_and_neither_is_sent_or_stored() {
    let mut net = Net::new(1);
    net.sent = Some(Vec::new());
    let relay = net.add_relay();
    let creator = create(&mut net, Some(relay), with_password(PASSWORD));
    let invitation = invitation_of(&net, creator);
    assert_eq!(invitation.addresses(), [net.address_of(relay).into()]);
    assert_password_holds(&mut net, creator, relay);
    let stored = net.stored(relay);
    let secret = json!(stored.zones[0].snapshot.addon_access)["secret"].as_str().unwrap().to_owned();
    assert!(!serde_json::to_string(&stored).unwrap().contains("ailwind"));
    net.restart_relay(relay, stored);
    net.run(5.0);
    assert_eq!(net.machines[creator].signals(&["zone_", "peer_left"]), [ENTERED]);
    assert_eq!(invitation_of(&net, creator), invitation);
    assert_password_holds(&mut net, creator, relay);
    let is_revealing = |text: &str| text.contains("ailwind") || text.contains(&secret);
    assert!(!net.sent.unwrap().iter().any(|(.., text)| is_revealing(text.as_str())));
}

#[test]
fn a_zone_from_an_older_state_file_gets_an_invitation() {
    let mut net = Net::new(1);
    let relay = net.add_relay();
    let creator = create(&mut net, Some(relay), ZoneSettings::default());
    let mut stored = net.stored(relay);
    stored.zones[0].snapshot.addon_access = None;
    net.restart_relay(relay, stored);
    net.run(5.0);
    invite(&mut net, creator);
}

#[test]
fn after_a_takeover_the_password_holds_and_everyone_invites_to_the_new_host() {
    let mut net = Net::new(2);
    let host = create(&mut net, None, with_password(PASSWORD));
    let (heir, guest) = (invite(&mut net, host), invite(&mut net, host));
    assert_eq!(invitation_of(&net, guest), invitation_of(&net, host));
    net.kill(host);
    net.run(2.0);
    publish_address(&mut net, heir);
    for game in [heir, guest] {
        assert_eq!(invitation_of(&net, game).addresses(), [net.address_of(heir).into()]);
    }
    assert_password_holds(&mut net, guest, heir);
}

#[test]
fn copies_that_merge_stay_for_the_invited_and_take_in_whom_either_has_invited() {
    let mut net = Net::new(3);
    let host = create(&mut net, None, invited_only());
    let [second, third, fourth, fifth] = [(); 4].map(|()| invite(&mut net, host));
    let set_side =
        |net: &mut Net, games: &[usize], side| games.iter().for_each(|it| net.machines[*it].side = side);
    set_side(&mut net, &[host, second, third, fourth], 1);
    net.run(20.0);
    assert!(net.machines[fifth].view.is_hosting);
    publish_address(&mut net, fifth);
    assert_eq!(by_code(&mut net, fifth, fifth, ""), "zone_error(NOT_INVITED)");
    let newcomer = invite(&mut net, fifth);
    set_side(&mut net, &[host, second, third, fourth], 0);
    net.run(15.0);
    for game in [host, fifth, newcomer] {
        assert_eq!(net.machines[game].view.members.iter().filter(|member| !member.away).count(), 6);
        assert_eq!(invitation_of(&net, game), invitation_of(&net, host));
    }
    assert_eq!(by_code(&mut net, host, host, ""), "zone_error(NOT_INVITED)");
}

#[test]
fn a_pilot_who_came_by_the_password_gets_in_again_after_the_seat_has_ended() {
    let mut net = Net::new(4);
    let relay = net.add_relay();
    let creator = create(&mut net, Some(relay), with_password(PASSWORD));
    let guest = net.add_game();
    net.configure(guest, ZoneSettings { resume_grace_s: 1.0, ..with_password(PASSWORD) });
    net.join_with(guest, creator, relay);
    net.run(0.5);
    let id = net.machines[guest].view.my_id.clone();
    net.put_to_sleep(guest, true);
    net.run(10.0);
    net.put_to_sleep(guest, false);
    net.run(10.0);
    assert_ne!(net.machines[guest].view.my_id, id);
    assert_eq!(net.machines[guest].ids(), net.machines[creator].ids());
}

#[test]
fn a_kick_ends_the_invitation_also_at_the_next_host_but_no_seat() {
    let mut net = Net::new(5);
    let host = create(&mut net, None, invited_only());
    let [heir, pest, crasher] = [(); 3].map(|()| invite(&mut net, host));
    let (old, id) = (invitation_of(&net, pest), net.machines[crasher].view.my_id.clone());
    let saved = token_of(&mut net, crasher);
    net.kill(crasher);
    kick(&mut net, host, pest);
    assert_eq!(accept(&mut net, &old).1, "zone_error(NOT_INVITED)");
    let both = leading_to(&old, &[net.address_of(pest), net.address_of(host)]);
    assert_eq!(accept(&mut net, &both).1, "zone_error(NOT_INVITED)");
    let (restarted, _) = accept_with(&mut net, &both, saved);
    assert_eq!(net.machines[restarted].view.my_id, id);
    assert_eq!(invitation_of(&net, restarted), invitation_of(&net, heir));

    net.kill(host);
    net.run(2.0);
    let moved = leading_to(&old, &[net.address_of(heir)]);
    assert_eq!(accept(&mut net, &moved).1, "zone_error(NOT_INVITED)");
    invite(&mut net, restarted);
}

#[test]
fn a_dead_address_and_a_quicker_stranger_cost_no_wait_and_learn_nothing() {
    let mut net = Net::new(6);
    let (host, stranger) =
        (create(&mut net, None, invited_only()), create(&mut net, None, ZoneSettings::default()));
    let dead = net.add_game();
    net.machines[dead].firewall = Firewall::Closed;
    net.machines[host].uplink.round_trip_s = 0.05;
    let addresses = [dead, stranger, host].map(|machine| net.address_of(machine));
    let (invitation, began) = (leading_to(&invitation_of(&net, host), &addresses), net.now);
    let (guest, signal) = accept(&mut net, &invitation);
    assert_eq!((signal.as_str(), net.machines[guest].dials), (ENTERED, 1));
    // The probe takes three round trips, and entering four.
    assert!(net.machines[guest].time_of(ENTERED) - began < 7.5 * 0.051);
    assert_eq!(net.machines[guest].view.code, net.machines[host].view.code);

    let began = net.now;
    let (lost, signal) = accept(&mut net, &leading_to(&invitation, &addresses[..2]));
    assert_eq!((signal.as_str(), net.machines[lost].dials), ("zone_error(CONNECT_FAILED)", 0));
    assert!(net.machines[lost].time_of(&signal) - began < 6.1);
    assert_eq!(accept(&mut net, &leading_to(&invitation, &addresses[1..2])).1, "zone_error(ZONE_NOT_FOUND)");
}

#[test]
fn a_search_that_is_called_off_dials_nothing() {
    let mut net = Net::new(7);
    let (host, guest) = (create(&mut net, None, invited_only()), net.add_game());
    let invitation = leading_to(&invitation_of(&net, host), &[net.address_of(guest), net.address_of(host)]);
    net.with(guest, |client, now| {
        let first = invitation.addresses()[0].clone();
        client.enter_zone(now, ZoneRequest::Accept(invitation), None);
        client.connect(now, Ok(first), Identity::new("Guest", "1"));
    });
    net.with(guest, Client::disconnect);
    net.run(10.0);
    assert_eq!((net.machines[guest].dials, net.machines[guest].signals(&["error"])), (0, Vec::new()));
}

#[test]
fn a_far_friend_comes_over_the_plug_in_transport_and_passes_on_only_that() {
    let mut net = Net::new(8);
    let transport_address = Some(steam_address(0));
    let host = create(&mut net, None, ZoneSettings { transport_address, ..invited_only() });
    let near = invite(&mut net, host);
    let (invitation, far) = (invitation_of(&net, near), net.add_game());
    assert_eq!(invitation.addresses(), [net.address_of(host).into(), Address::PlugIn(steam_address(host))]);
    net.machines[far].is_far = true;
    let first = invitation.addresses()[0].clone();
    assert_eq!(enter(&mut net, far, ZoneRequest::Accept(invitation), first, None), ENTERED);
    assert_eq!(invitation_of(&net, far).addresses(), [Address::PlugIn(steam_address(host))]);
}

#[test]
fn an_invitation_names_loopback_only_until_the_host_has_another_address() {
    let mut net = Net::new(9);
    let (server, loopback) = (net.create(None, json!({})), SocketAddr::from(([127, 0, 0, 1], PORT)));
    assert_eq!(invitation_of(&net, server).addresses(), [loopback.into()]);
    publish_address(&mut net, server);
    assert_eq!(invitation_of(&net, server).addresses(), [net.address_of(server).into()]);
}

#[test]
fn an_old_server_is_asked_for_no_restricted_zone_and_its_open_ones_have_invitations() {
    let mut net = Net::new(10);
    let relay = net.add_relay();
    let modern = create(&mut net, Some(relay), ZoneSettings::default());
    net.rewrite = Some(|frame| {
        frame.get_mut("welcome").into_iter().for_each(|welcome| welcome["addonFeatures"] = json!([]));
        frame.as_object_mut().unwrap().remove("addonInvitation");
    });
    let invitation = invitation_of(&net, modern);
    net.with(modern, Client::disconnect);
    net.sent = Some(Vec::new());
    for settings in [invited_only(), with_password(PASSWORD)] {
        let (game, address) = (net.add_game(), net.address_of(relay).into());
        net.configure(game, settings);
        let signal = enter(&mut net, game, ZoneRequest::Create((&json!({})).into()), address, None);
        assert_eq!(signal, "zone_error(UNSUPPORTED_REQUEST)");
    }
    assert_eq!(accept(&mut net, &invitation).1, "zone_error(ZONE_NOT_FOUND)");
    assert!(!net.sent.take().unwrap().iter().any(|(.., text)| text.as_str().contains("Zone")));

    let creator = create(&mut net, Some(relay), ZoneSettings::default());
    assert_eq!(invitation_of(&net, creator).secret(), None);
    invite(&mut net, creator);
    assert_eq!(by_code(&mut net, creator, relay, PASSWORD), ENTERED);
}

#[test]
fn a_server_that_lets_anyone_in_without_knowing_the_secret_is_left() {
    let mut net = Net::new(11);
    let relay = net.add_relay();
    let creator = create(&mut net, Some(relay), ZoneSettings::default());
    let invitation = invitation_of(&net, creator);
    net.machines[creator].is_frozen = true;
    net.rewrite = Some(|frame| {
        let secret = frame.pointer_mut("/addonInvitation/secret");
        secret.into_iter().for_each(|secret| *secret = json!("AAAAAAAAAAAAAAAAAAAAAAAAAAA="));
    });
    assert_eq!(accept(&mut net, &invitation).1, "zone_error(ZONE_NOT_FOUND)");
}

#[test]
fn the_public_list_marks_a_password_and_omits_a_zone_for_the_invited() {
    let mut net = Net::new(12);
    let relay = net.add_relay();
    let zones = [
        ("open", ZoneSettings::default()),
        ("password", with_password(PASSWORD)),
        ("invited", invited_only()),
    ];
    let [asker, ..] = zones.map(|(title, settings)| {
        let game = create(&mut net, Some(relay), settings);
        net.ask(game, Request::SetForZone(LobbySettings::publish(Some(title)))).unwrap();
        game
    });
    net.run(0.5);
    net.machines[asker].is_blocked = true;
    net.with(asker, Client::list_zones).unwrap();
    net.run(0.5);
    let mut listed = net.with(asker, |client, _| {
        let lists = std::iter::from_fn(|| client.poll_event());
        let zones =
            lists.flat_map(|event| if let Event::ZoneList(zones) = event { zones } else { Vec::new() });
        Vec::from_iter(zones.map(|zone| (zone.title, zone.needs_password)))
    });
    listed.sort();
    assert_eq!(listed, [("open".to_owned(), false), ("password".to_owned(), true)]);
}
