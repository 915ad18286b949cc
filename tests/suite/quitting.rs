//! Quitting is quick and clean whatever the nodes are doing.

use std::net::{TcpListener, UdpSocket};
use std::time::Instant;

use anyhow::Result;
use deltaplan_testkit::isolated;

use crate::harness::{PATIENCE, Stage, within};

fn quit(situation: &str) -> Result<()> {
    let stage = Stage::new()?;
    let mut game = stage.role(&format!("quitting.{situation}")).start()?;
    game.wait_for("quitting", PATIENCE)?;
    let asked = Instant::now();
    game.finish(PATIENCE)?;
    within(1, asked, "quitting")?;
    TcpListener::bind("0.0.0.0:8080")?;
    UdpSocket::bind("0.0.0.0:8081")?;
    Ok(())
}

macro_rules! situations {
    ($($situation:ident),* $(,)?) => {$(
        #[test]
        fn $situation() -> Result<()> {
            isolated(|| quit(stringify!($situation)))
        }
    )*};
}

situations!(
    while_connecting,
    while_waiting_for_welcome,
    while_waiting_to_retry,
    while_online_with_a_server_that_reads_nothing,
    while_hosting_and_announcing,
    with_a_transport_registered_and_in_use,
    while_hosting_a_zone_with_bots_and_followers,
    while_looking_for_a_lost_host,
    while_searching_the_lan,
);
