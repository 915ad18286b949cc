//! One match has one hash in a browser, on Linux and on Windows.

use std::fs;

use anyhow::Result;
use deltaplan_testkit::wine::{self, Wine};
use deltaplan_testkit::{Launch, root};
use serde_json::json;

use crate::exports::{self, Export};
use crate::harness::{CASE_FILE_TIMEOUT, TIMEOUT};
use crate::member::{Member, finish_match, quit_unbroken, start_match};
use crate::site::{Site, UNSEEN};

fn hash_of(launch: Launch, replay: &[u8]) -> Result<String> {
    let mut game = launch.start()?;
    game.cue("replay", &hex::encode(replay))?;
    let hash = game.wait_for("hash:", CASE_FILE_TIMEOUT)?;
    game.finish(TIMEOUT).map(|_| hash)
}

/// The browser is the authority of a match whose every tick has floats and draws. Gems does far more with floats, and
/// its stored replay was written on Linux. A prefix of Wine serves one test at a time, so this one has both.
#[test]
fn a_match_and_the_stored_replay_of_gems_have_the_same_hashes_everywhere() -> Result<()> {
    let site = Site::new()?;
    let home = site.home()?;
    let mut tab = Member::in_browser(&site, &home, None, &[])?;
    let mut bob = Member::on_desktop(&site, &home, Some(&tab), &[])?;
    start_match(&mut [&mut tab, &mut bob], false)?;
    tab.tag("tab").and_then(|()| bob.tag("desktop"))?;
    let said = tab.view()?.said;
    tab.wait_until("a hundred ticks", |view| view.said > said + 20)?;
    let played = finish_match(&mut [&mut tab, &mut bob])?;
    tab.order(json!(["print_replay"]))?;
    let replay = hex::decode(tab.game.wait_for("replay:", TIMEOUT)?)?;
    quit_unbroken([tab, bob])?;

    let (gems, stored) = (exports::gems()?, fs::read(root().join("tests/gems/version-1.replay"))?);
    gems.write("empty.tscn", "[gd_scene format=3]\n[node name=\"Empty\" type=\"Node\"]\n")?;
    gems.import()?;
    let check_gems = || gems.launch("Gems").args(["--probe=check"]);
    let on_linux = hash_of(check_gems().on(&home.host), &stored)?;
    assert_eq!(on_linux.len(), 16);
    assert_eq!(hash_of(site.desktop(&home, "member.check"), &replay)?, played);

    let page = site.page(Export::Gems)?;
    let in_browser = check_gems().engine_args(UNSEEN).in_tab(site.browser(&home)?.tab()?, &page);
    assert_eq!(hash_of(in_browser, &stored)?, on_linux);
    assert_eq!(hash_of(site.web(&home, "member.check")?, &replay)?, played);

    if std::env::var_os(wine::GODOT_VARIABLE).is_none() {
        println!("Without --windows-godot, the hashes were not compared under Wine");
        return Ok(());
    }
    let wine = Wine::start_on(&home.host)?;
    wine.install(gems.path()).and(wine.install(site.stage.project().path()))?;
    // A headless Windows Godot may lack the modules that the menu is drawn with.
    let on_windows = check_gems().engine_args(["res://empty.tscn"]).under(Some(&wine));
    assert_eq!(hash_of(on_windows, &stored)?, on_linux);
    assert_eq!(hash_of(site.stage.role("member.check").under(Some(&wine)), &replay)?, played);
    Ok(())
}
