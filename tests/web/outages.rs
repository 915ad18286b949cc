//! A browser's game outlasts its relay and its worker.

use anyhow::Result;

use crate::harness::TIMEOUT;
use crate::member::{Member, exchange, finish_match, quit_unbroken, start_match};
use crate::site::Site;

/// Chromium itself logs each WebSocket that fails, and nginx answers so while the relay is down.
const BAD_GATEWAY: &str = "Unexpected response code: 502";

#[test]
fn play_goes_on_after_the_relay_is_killed_and_after_it_is_restarted() -> Result<()> {
    let mut site = Site::new()?;
    let (home, away) = (site.home()?, site.home()?);
    let mut tab = Member::in_browser(&site, &home, None, &[])?;
    let mut bob = Member::on_desktop(&site, &away, Some(&tab), &[])?;
    start_match(&mut [&mut tab, &mut bob], false)?;
    tab.game.tab()?.evaluate(&format!("console.log('expect error: {BAD_GATEWAY}')"))?;
    for signal in ["KILL", "TERM"] {
        tab.tag(signal).and_then(|()| exchange(&mut [&mut tab, &mut bob]))?;
        site.relay.signal(signal)?;
        site.relay.wait(TIMEOUT)?;
        tab.game.wait_for(BAD_GATEWAY, TIMEOUT)?;
        site.start_relay_again()?;
        tab.wait_for_seat().and_then(|_| bob.wait_for_seat())?;
        exchange(&mut [&mut tab, &mut bob])?;
        tab.wait_until("the lane", |view| view.path == "udp")?;
    }
    bob.tag("last")?;
    tab.wait_until("every move", |view| view.tags == ["KILL", "TERM", "last"])?;
    finish_match(&mut [&mut tab, &mut bob])?;
    quit_unbroken([tab, bob])
}

#[test]
fn a_match_goes_on_after_its_worker_is_killed() -> Result<()> {
    let mut site = Site::new()?;
    let (home, mut worker) = (site.home()?, site.start_worker()?);
    let mut tab = Member::in_browser(&site, &home, None, &[])?;
    let mut bob = Member::on_desktop(&site, &home, Some(&tab), &[])?;
    start_match(&mut [&mut tab, &mut bob], true)?;
    tab.tag("before")?;
    let epoch = tab.view()?.epoch;

    worker.kill()?;
    let mut worker = site.start_worker()?;
    tab.wait_until("the next worker", |view| view.epoch > epoch && view.tags == ["before"])?;
    tab.tag("after")?;
    bob.wait_until("both moves", |view| view.tags == ["before", "after"])?;
    finish_match(&mut [&mut tab, &mut bob])?;
    quit_unbroken([tab, bob]).and(worker.check_log())
}
