//! Reloads, and several tabs of one browser.

use std::fs;

use anyhow::Result;
use serde_json::json;

use crate::exports::Export;
use crate::member::{Member, ROLE, exchange, start_match};
use crate::site::{AT_RELAY, Site};

#[test]
fn a_reload_gets_the_seat_and_the_slot_back() -> Result<()> {
    let site = Site::new()?;
    let home = site.home()?;
    // The page's URL names no zone, and the game would create one if it didn't remember this.
    let mut tab = Member::in_browser(&site, &home, None, &[])?;
    let mut bob = Member::on_desktop(&site, &home, Some(&tab), &["grace=120"])?;
    start_match(&mut [&mut tab, &mut bob], false)?;
    let slot = tab.view()?.slot;
    // It leads at first, and is a guest the second time.
    for tag in ["first", "second"] {
        tab.tag(tag)?;
        let view = tab.reload()?;
        assert_eq!((&view.id, view.peers.len()), (&tab.id, 2), "{view:#?}");
        tab.wait_until("the match", |view| {
            view.slot == slot && view.tags.last().is_some_and(|it| it == tag)
        })?;
        exchange(&mut [&mut tab, &mut bob])?;
    }
    tab.tag("third")?;
    assert!(!bob.view()?.has_traced("peer_left"));
    bob.quit().and(tab.quit())
}

#[test]
fn neither_a_second_tab_nor_a_duplicate_takes_the_seat() -> Result<()> {
    let site = Site::new()?;
    let (page, home) = (site.page(Export::Tests)?, site.home()?);
    let browser = site.browser(&home)?;
    let mut bob = Member::on_desktop(&site, &home, None, &[])?;
    let link = format!("{page}#{}", bob.view()?.link);
    let open = |tab| Member::entered(site.web_in(tab, &link, ROLE).args([AT_RELAY]));
    let mut first = open(browser.tab()?)?;
    exchange(&mut [&mut first, &mut bob])?;

    let copy = first.game.tab()?.duplicate()?;
    assert_ne!(copy.evaluate("sessionStorage.length")?, 0, "the duplicate has no seat to take");
    let (mut duplicate, mut second) = (open(copy)?, open(browser.tab()?)?);
    exchange(&mut [&mut first, &mut duplicate, &mut second, &mut bob])?;
    assert_eq!(bob.view()?.peers.len(), 4);

    // The duplicate now has a seat of its own to return to.
    assert_eq!(duplicate.reload()?.id, duplicate.id);
    let view = first.wait_for_seat()?;
    assert_eq!(view.peers.len(), 4, "{view:#?}");
    assert!(!view.has_traced("zone_left") && !view.has_traced("peer_left"), "{view:#?}");
    [duplicate, second, first, bob].into_iter().try_for_each(Member::quit)
}

/// The samples are what a tab and its relay have stored of one zone. Every later release must open them.
#[test]
fn a_tab_with_storage_of_format_1_gets_its_zone_and_its_seat_back() -> Result<()> {
    let mut site = Site::new()?;
    site.relay.kill()?;
    fs::write(site.state_file(), include_str!("tab-format-1-relay.json"))?;
    site.start_relay_again()?;
    let (page, home) = (site.page(Export::Tests)?, site.home()?);
    let tab = site.browser(&home)?.tab()?;
    tab.prepare(&format!("sessionStorage.deltaplan_net = {}", json!(include_str!("tab-format-1.json"))))?;
    let mut guest = Member::entered(site.web_in(tab, &page, ROLE))?;
    let view = guest.view()?;
    assert_eq!((&*guest.code, &*view.id, view.peers.len()), ("4804", "2", 2), "{view:#?}");
    guest.quit()
}
