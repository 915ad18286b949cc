//! Invitations as links, and the pages that may connect.

use anyhow::{Context, Result};
use deltaplan_testkit::nginx::DOMAIN;
use serde_json::json;

use crate::exports::Export;
use crate::harness::TIMEOUT;
use crate::member::{Member, ROLE, exchange, quit_unbroken};
use crate::site::{OTHER_DOMAIN, RELAY, Site};

#[test]
fn a_link_joins_a_zone_for_the_invited_and_its_secret_reaches_no_log() -> Result<()> {
    let mut site = Site::new()?;
    let (page, home, away) = (site.page(Export::Tests)?, site.home()?, site.home()?);
    site.stage.project().write("override.cfg", format!("[deltaplan_net]\nweb_page={page:?}\n"))?;
    let mut ann = Member::on_desktop(&site, &away, None, &["invited_only="])?;
    let link = ann.view()?.link;
    let invitation = link.strip_prefix(&format!("{page}#")).with_context(|| format!("the link is {link}"))?;

    // This game is told neither a code nor an address.
    let browser = site.browser(&home)?;
    let mut guest = Member::entered(site.web_in(browser.tab()?, &link, ROLE))?;
    exchange(&mut [&mut ann, &mut guest])?;
    assert_eq!(guest.view()?.link, link);

    let mut late = Member::launch(site.web_in(browser.tab()?, &page, ROLE).args(["idle="]))?;
    assert_eq!(late.view()?.page_invitation, "");
    late.game.tab()?.go_to(&link)?;
    let signal = format!("page_invitation_changed({invitation})");
    let pasted = late.wait_until("the pasted link", |view| view.has_traced(&signal))?.page_invitation;
    late.order(json!(["enter", pasted, ""]))?;
    exchange(&mut [&mut ann, &mut guest, &mut late])?;
    quit_unbroken([late, guest, ann])?;

    let (access_log, relay_log) = (site.access_log()?, site.relay.lines().join("\n"));
    assert!(access_log.contains("index.pck") && access_log.contains("/v1/ws"), "{access_log}");
    assert!(relay_log.contains("DEBUG"), "{relay_log}");
    for log in [access_log, relay_log] {
        let shown =
            invitation.as_bytes().windows(12).find(|part| log.contains(&*String::from_utf8_lossy(part)));
        assert_eq!(shown, None, "a part of {invitation} is in this log:\n{log}");
    }
    Ok(())
}

#[test]
fn a_page_of_another_origin_is_refused() -> Result<()> {
    let mut site = Site::new()?;
    let (page, home) = (site.page(Export::Tests)?.replace(DOMAIN, OTHER_DOMAIN), site.home()?);
    let mut copy = Member::launch(site.web_in(site.browser(&home)?.tab()?, &page, ROLE).args(["idle="]))?;
    // Chromium itself logs each WebSocket that fails.
    copy.game.tab()?.evaluate("console.log('expect error: Unexpected response code: 403')")?;
    copy.order(json!(["enter", "", RELAY]))?;
    let view = copy.view()?;
    assert!(view.has_traced("zone_error(CONNECT_FAILED)") && !view.has_traced("connected"), "{view:#?}");
    site.relay.wait_for(OTHER_DOMAIN, TIMEOUT)?;
    copy.quit()
}
