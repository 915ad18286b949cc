//! The scripts of desktop games, unchanged in a browser.

use anyhow::Result;
use deltaplan_testkit::nat::Home;
use deltaplan_testkit::nginx::DOMAIN;
use serde_json::json;

use crate::exports::Export;
use crate::harness::{CASE_FILE_TIMEOUT, TIMEOUT};
use crate::member::{self, Member, exchange, finish_match, quit_unbroken, start_match};
use crate::peer;
use crate::site::{AT_RELAY, Site, UNSEEN};

/// A debug template with threads logs this as it loads any extension, before that runs.
const BLOCKING: &str = "Blocking on the main thread";

/// A template with threads also logs errors when it quits, even with no extension. So such a game is killed.
fn create_in(site: &Site, home: &Home, export: Export, options: &[&str]) -> Result<Member> {
    let (tab, has_threads) = (site.browser(home)?.tab()?, matches!(export, Export::TestsWithThreads));
    if has_threads {
        tab.prepare(&format!("console.log('allow error: {BLOCKING}')"))?;
    }
    let launch = site.web_in(tab, &site.page(export)?, member::ROLE);
    let mut member = Member::entered(launch.args([AT_RELAY]).args(options))?;
    assert_eq!(member.game.has_printed(&["multi-threaded"]), has_threads);
    Ok(member)
}

fn plays_with_a_desktop_game(export: Export) -> Result<()> {
    let site = Site::new()?;
    let (home, away) = (site.home()?, site.home()?);
    let mut tab = create_in(&site, &home, export, &["calls="])?;
    let mut bob = Member::on_desktop(&site, &away, Some(&tab), &["calls="])?;
    tab.wait_until("the lane", |view| view.encoding == "binary" && view.path == "udp")?;
    exchange(&mut [&mut tab, &mut bob])?;
    for member in [&mut tab, &mut bob] {
        member.wait_until("calls", |view| {
            view.peers.values().flat_map(|it| &it.calls).any(|[a, b]| b - a > 5)
        })?;
    }
    tab.order(json!(["post", "привет"]))?;
    bob.wait_until("the zone's property", |view| view.notice == "привет")?;

    start_match(&mut [&mut tab, &mut bob], false)?;
    tab.tag("tab").and_then(|()| bob.tag("desktop"))?;
    finish_match(&mut [&mut tab, &mut bob])?;
    tab.view()?.check_unbroken()?;
    assert_eq!(tab.reload()?.id, tab.id);
    bob.kill().and(tab.kill())
}

#[test]
fn an_export_without_threads_plays_with_a_desktop_game() -> Result<()> {
    plays_with_a_desktop_game(Export::Tests)
}

#[test]
fn an_export_with_threads_plays_with_a_desktop_game() -> Result<()> {
    plays_with_a_desktop_game(Export::TestsWithThreads)
}

#[test]
fn a_hidden_export_with_threads_gives_up_the_lead_and_catches_up() -> Result<()> {
    let site = Site::new()?;
    let home = site.home()?;
    let mut tab = create_in(&site, &home, Export::TestsWithThreads, &[])?;
    let mut bob = Member::on_desktop(&site, &home, Some(&tab), &[])?;
    exchange(&mut [&mut tab, &mut bob])?;
    tab.game.tab()?.hide()?;
    let said = bob.wait_until("the lead", |view| view.leader == view.id)?.said;
    bob.wait_until("a while", |view| view.said > said + 60)?;
    tab.game.tab()?.show()?;
    tab.wait_for_seat()?;
    exchange(&mut [&mut tab, &mut bob])?;
    tab.view()?.check_unbroken()?;
    quit_unbroken([bob]).and(tab.kill())
}

#[test]
fn a_tab_serves_godots_multiplayer_and_hands_it_over_when_it_is_hidden() -> Result<()> {
    const OPTIONS: [&str; 4] = [AT_RELAY, "peer=zone", "spawners=ours", "migration="];
    let site = Site::new()?;
    let home = site.home()?;
    let mut tab = peer::Player::launch(site.web(&home, "peer.play")?.args(OPTIONS))?;
    let code = format!("code={}", tab.code);
    let join = || peer::Player::launch(site.desktop(&home, "peer.play").args(OPTIONS).args([&code]));
    let (mut heir, mut guest) = (join()?, join()?);
    peer::together(&mut [&mut tab, &mut heir, &mut guest])?;
    let former = heir.id;
    for method in ["reliable", "local"] {
        heir.order(json!(["say", method, 1, "привет"]))?;
        tab.wait_for(&format!("{method}({former}, привет)"))?;
    }
    tab.order(json!(["say", "decree", guest.id, "hi"]))?;
    guest.wait_for("decree(1, hi)")?;

    tab.game.tab()?.hide()?;
    guest.wait_for(&format!("server_changed({former}, false)"))?;
    guest.order(json!(["say", "reliable", 1, "meanwhile"]))?;
    heir.wait_for(&format!("reliable({}, meanwhile)", guest.id))?;
    tab.game.tab()?.show()?;
    tab.wait_until("a guest's id", |view| view.id > 1)?;
    peer::together(&mut [&mut tab, &mut heir, &mut guest])?;
    peer::quit_all([tab, heir, guest])
}

/// Runs every `test_` method of each script.
fn run_cases(scripts: &[&str], expected_error: Option<&str>) -> Result<()> {
    let site = Site::new()?;
    let (page, home) = (site.page(Export::Tests)?, site.home()?);
    let browser = site.browser(&home)?;
    let options =
        [format!("server=wss://{DOMAIN}"), format!("domain={DOMAIN}"), "transport=binary".to_owned()];
    for script in scripts {
        let launch = site.stage.project().launch(script).engine_args(UNSEEN).args([script]).args(&options);
        let tab = browser.tab()?;
        expected_error
            .iter()
            .try_for_each(|text| tab.prepare(&format!("console.log('expect error: {text}')")))?;
        let mut game = launch.in_tab(tab, &page).start()?;
        game.wait_for("case:", TIMEOUT)?;
        game.finish(CASE_FILE_TIMEOUT)?;
    }
    Ok(())
}

#[test]
fn the_cases_of_offline_play_and_replays_pass() -> Result<()> {
    run_cases(&["cases/offline_matches.gd", "cases/replays.gd"], None)
}

#[test]
fn the_cases_of_values_and_matches_in_a_zone_pass() -> Result<()> {
    // They have several zone nodes in one tab.
    run_cases(&["cases/values.gd", "cases/matches.gd"], Some("one saved seat"))
}

#[test]
fn what_a_browser_cannot_do_fails_at_once() -> Result<()> {
    run_cases(&["roles/browser_limits.gd"], None)
}
