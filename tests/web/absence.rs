//! Hidden tabs and locked phones.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::member::{Member, View, exchange, finish_match, quit_unbroken, start_match};
use crate::site::Site;

/// Gives other seconds than these, to try a change out.
const HIDDEN_VARIABLE: &str = "HIDDEN_S";
const HIDDEN_S: u64 = 300;
const MOVE_INTERVAL: Duration = Duration::from_secs(15);

/// From then on the page notes any animation frame, in `hasDrawn`.
fn hide(member: &Member) -> Result<()> {
    let tab = member.game.tab()?;
    tab.hide()?;
    tab.evaluate("hasDrawn = false; requestAnimationFrame(() => hasDrawn = true)").map(drop)
}

fn show(member: &mut Member) -> Result<View> {
    let tab = member.game.tab()?;
    ensure!(tab.evaluate("document.hidden && !hasDrawn")? == true, "the tab was not really hidden");
    tab.show()?;
    member.wait_for_seat()
}

/// Chromium throttles a page less while it uses WebRTC, so the second tab keeps to its WebSocket.
#[test]
fn a_leader_and_a_guest_are_hidden_for_five_minutes_while_the_others_play_on() -> Result<()> {
    let length = Duration::from_secs(std::env::var(HIDDEN_VARIABLE).map_or(Ok(HIDDEN_S), |it| it.parse())?);
    let site = Site::new()?;
    let (home, away) = (site.home()?, site.home()?);
    let mut leader = Member::in_browser(&site, &home, None, &[])?;
    let mut bob = Member::on_desktop(&site, &away, Some(&leader), &[])?;
    let mut guest = Member::in_browser(&site, &home, Some(&leader), &["no_udp="])?;
    let mut cat = Member::on_desktop(&site, &away, Some(&leader), &[])?;
    let all = &mut [&mut leader, &mut bob, &mut guest, &mut cat];
    exchange(all).and_then(|()| start_match(all, false))?;
    let mut tags = vec!["before".to_owned()];
    leader.tag(&tags[0])?;
    let epoch = leader.view()?.epoch;

    hide(&guest).and_then(|()| hide(&leader))?;
    let (hidden_at, heir) = (Instant::now(), bob.id.clone());
    for member in [&mut bob, &mut cat] {
        member.wait_until("the next leader", |view| view.leader == heir && view.epoch > epoch)?;
    }
    while hidden_at.elapsed() < length {
        // A move is saved only by a backup, which must now be the last game that is awake.
        for member in [&mut bob, &mut cat] {
            tags.push(format!("move {}", tags.len()));
            member.tag(&tags[tags.len() - 1])?;
        }
        bob.order(json!(["post", tags.last()]))?;
        exchange(&mut [&mut bob, &mut cat])?;
        assert_eq!(bob.view()?.peers.len(), 4, "after {:?}", hidden_at.elapsed());
        sleep(MOVE_INTERVAL);
    }

    for member in [&mut leader, &mut guest] {
        show(member)?;
        let view = member
            .wait_until("all moves", |view| view.tags == tags && view.notice == tags[tags.len() - 1])?;
        assert_eq!(view.leader, heir);
        assert!(!view.presences.iter().any(|it| it.ends_with("left")), "{view:#?}");
    }
    leader.tag("the leader is back").and_then(|()| guest.tag("the guest is back"))?;
    let all = &mut [&mut leader, &mut bob, &mut guest, &mut cat];
    exchange(all).and_then(|()| finish_match(all))?;
    quit_unbroken([leader, guest, cat, bob])
}

#[test]
fn a_hidden_backup_is_replaced_and_passed_over_when_the_leader_dies() -> Result<()> {
    let site = Site::new()?;
    let home = site.home()?;
    let mut ann = Member::on_desktop(&site, &home, None, &[])?;
    let mut tab = Member::in_browser(&site, &home, Some(&ann), &[])?;
    start_match(&mut [&mut ann, &mut tab], false)?;
    // Nobody but the tab can have saved this.
    ann.tag("first")?;
    let mut cat = Member::on_desktop(&site, &home, Some(&ann), &[])?;
    let epoch = cat.wait_until("the match", |view| view.tags == ["first"])?.epoch;

    hide(&tab)?;
    ann.tag("second")?;
    ann.kill()?;
    let has_both =
        |view: &View| view.phase == "running" && view.epoch > epoch && view.tags == ["first", "second"];
    cat.wait_until("the lead", |view| view.leader == view.id && has_both(view))?;

    show(&mut tab)?;
    tab.wait_until("the match", has_both)?;
    tab.tag("third")?;
    exchange(&mut [&mut tab, &mut cat])?;
    quit_unbroken([tab, cat])
}

#[test]
fn a_locked_phone_without_a_link_keeps_its_seat_past_the_usual_grace() -> Result<()> {
    keeps_its_seat_while_frozen(true)
}

/// The relay then hears of it if the browser ends the frozen page's WebSocket.
#[test]
fn a_locked_phone_with_a_link_keeps_its_seat_past_the_usual_grace() -> Result<()> {
    keeps_its_seat_while_frozen(false)
}

fn keeps_its_seat_while_frozen(is_cut: bool) -> Result<()> {
    const GRACE: &str = "grace=10";
    let site = Site::new()?;
    let (home, away) = (site.home()?, site.home()?);
    let mut phone = Member::in_browser(&site, &home, None, &[GRACE])?;
    let mut bob = Member::on_desktop(&site, &away, Some(&phone), &[])?;
    let mut cat = Member::on_desktop(&site, &away, Some(&phone), &[])?;
    let all = &mut [&mut phone, &mut bob, &mut cat];
    exchange(all).and_then(|()| start_match(all, false))?;
    phone.tag("before")?;
    // It is lost after the phone, and has twice the phone's usual grace.
    let mut witness = Member::on_desktop(&site, &away, Some(&phone), &["grace=20"])?;
    exchange(&mut [&mut witness, &mut bob])?;

    hide(&phone)?;
    bob.wait_until("the lead", |view| view.leader == view.id)?;
    if is_cut {
        home.router.wan.cut()?;
    }
    phone.game.tab()?.set_frozen(true)?;
    witness.game.kill()?;
    let view = bob.wait_until("the end of the usual grace", |view| !view.peers.contains_key(&witness.id))?;
    assert!(view.peers.contains_key(&phone.id), "{view:#?}");
    bob.tag("meanwhile").and_then(|()| bob.order(json!(["post", "meanwhile"])))?;

    home.router.wan.plug()?;
    phone.game.tab()?.set_frozen(false)?;
    show(&mut phone)?;
    phone
        .wait_until("the news", |view| view.tags == ["before", "meanwhile"] && view.notice == "meanwhile")?;
    phone.tag("after")?;
    exchange(&mut [&mut phone, &mut bob, &mut cat])?;
    quit_unbroken([phone, cat, bob])
}
