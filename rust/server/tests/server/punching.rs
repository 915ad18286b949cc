//! Linux's own NAT judges our ICE, with the server as STUN.

use anyhow::{Context, Result};
use deltaplan_link::path::{PathCommand, PathEvent};
use deltaplan_testkit::isolated;
use deltaplan_testkit::nat::{Internet, Nat};

use crate::internet::{Player, PublicServer};

/// The end that answers sends first, and its check takes the port of a bare router at the other end.
fn can_punch(offerer: Nat, answerer: Nat) -> bool {
    match (offerer, answerer) {
        (Nat::ClosedToUdp, _) | (_, Nat::ClosedToUdp) => false,
        (Nat::FullCone, _) | (_, Nat::FullCone) => true,
        (Nat::Symmetric | Nat::Random | Nat::Bare, _) | (_, Nat::Symmetric | Nat::Random) => false,
        _ => true,
    }
}

fn connect(mut players: [Player; 2]) -> Result<()> {
    let offer = players[0].open(1, None, None)?;
    let answer = players[1].open(1, Some(offer), None)?;
    players[0].command(PathCommand::Answer { path: 1, answer });
    let mut has_heard = [false; 2];
    while has_heard != [true; 2] {
        for (player, has_heard) in players.iter_mut().zip(&mut has_heard) {
            player.command(PathCommand::Send { path: 1, packet: vec![1] });
            *has_heard |= player.poll(1)? == Some(PathEvent::Packet(vec![1]));
        }
    }
    Ok(())
}

#[test]
fn every_pair_of_routers_that_can_be_punched_is() -> Result<()> {
    isolated(|| {
        let internet = Internet::new()?;
        let server = PublicServer::start(&internet, |command| command)?;
        let homes = || Nat::ALL.iter().map(|&nat| Ok((nat, internet.home(nat)?))).collect::<Result<Vec<_>>>();
        let (offerers, answerers) = (homes()?, homes()?);
        for (nat, home) in offerers.iter().filter(|(nat, _)| *nat != Nat::ClosedToUdp) {
            let offerer = || Player::new(&server, &home.host, &home.cable);
            for (other_nat, other) in answerers.iter().filter(|(other, _)| can_punch(*nat, *other)) {
                connect([offerer()?, Player::new(&server, &other.host, &other.cable)?])
                    .with_context(|| format!("{nat:?} offers to {other_nat:?}"))?;
            }
            let (host, cable) = home.router.add_host()?;
            connect([offerer()?, Player::new(&server, &host, &cable)?])
                .with_context(|| format!("both are behind {nat:?}"))?;
        }
        Ok(())
    })
}
