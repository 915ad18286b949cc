//! A Windows game behind a router, among Linux games on a small internet.

use anyhow::Result;
use deltaplan_testkit::nat::Nat;
use deltaplan_testkit::wine::Wine;
use deltaplan_testkit::{Rule, isolated};

use crate::path_player::{Player, UDP, World, play_on, quit_undisturbed};

const DIRECT: [&str; 1] = ["direct="];

#[test]
fn it_uses_the_lane_and_direct_paths_and_outlasts_their_loss() -> Result<()> {
    isolated(|| {
        let world = World::new()?;
        let home = |nat| world.internet.home(nat);
        let (first, own, last) = (home(Nat::Doubled)?, home(Nat::PortRestricted)?, home(Nat::FullCone)?);
        let wine = Wine::start_on(&own.host)?;
        wine.install(world.stage.project().path())?;
        // It answers the offer of the game that came before it, and makes one to the game that comes after.
        let mut ann = world.start(&first.host, None, &DIRECT)?;
        let mut windows = Player::launch(world.game(&own.host, Some(&ann), &DIRECT).under(Some(&wine)))?;
        let mut cat = world.start(&last.host, Some(&ann), &DIRECT)?;
        let mut play = |lane, path| {
            windows.wait_for_lane(lane)?;
            play_on(path, &mut windows, &mut ann).and(play_on(path, &mut windows, &mut cat))
        };
        play("udp", "direct")?;
        let cut = Rule::lose(&own.router.host, UDP)?;
        play("websocket", "relay")?;
        cut.remove()?;
        play("udp", "direct")?;
        quit_undisturbed([ann, windows, cat])
    })
}
