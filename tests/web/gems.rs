//! The example Gems as it is exported, on a phone's screen.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use crate::exports::{self, Export};
use crate::role::{Report, Role};
use crate::site::{RELAY, Site, UNSEEN};

const PHONE: [u32; 2] = [390, 844];
const PROBE: [&str; 1] = ["--probe=obey"];

/// Places are in the window's pixels.
#[derive(Debug, Deserialize)]
struct Screen {
    link: String,
    phase: String,
    players: usize,
    /// By their text.
    buttons: BTreeMap<String, [f64; 2]>,
    /// They are shown when a wait fails.
    labels: Vec<String>,
    /// A free cell of the board.
    cell: Option<[f64; 2]>,
    /// All that the players have placed in this round.
    gems: usize,
}

impl Report for Screen {
    const ROLE: &str = "gems_probe.gd";

    type Id = ();
}

#[test]
fn a_phone_joins_by_a_link_and_places_a_gem_by_touch() -> Result<()> {
    let site = Site::new()?;
    let (page, home, project) = (site.page(Export::Gems)?, site.home()?, exports::gems()?);
    project.write("override.cfg", format!("[deltaplan_net]\nweb_page={page:?}\n"))?;
    project.import()?;
    let mut ann = Role::<Screen>::launch(
        site.at(&home, project.launch("Ann")).args(PROBE).args([format!("--server={RELAY}")]),
    )?;
    ann.order(json!(["create"]))?;
    let link = ann.wait_until("the lobby", |it| it.phase == "lobby")?.link;

    let tab = site.browser(&home)?.tab()?;
    tab.resize(PHONE, true)?;
    let mut phone = Role::<Screen>::launch(
        project.launch("the phone").engine_args(UNSEEN).args(PROBE).in_tab(tab, &link),
    )?;
    phone.wait_until("the lobby", |it| it.players == 2 && it.buttons.contains_key("Ready"))?;
    // Containers take a frame to lay a new screen out.
    let ready = phone.view()?.buttons["Ready"];
    phone.game.tab()?.touch(ready)?;
    ann.order(json!(["ready"]))?;
    phone.wait_until("the board", |it| it.phase == "running" && it.cell.is_some())?;

    // The first touch selects the cell, and the second builds.
    for _ in 0..2 {
        let cell = phone.view()?.cell.context("the board is gone")?;
        phone.game.tab()?.touch(cell)?;
    }
    ann.wait_until("the gem", |it| it.gems == 1)?;
    phone.quit().and(ann.quit())
}
