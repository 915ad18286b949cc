//! Invitations between machines that each have other addresses.

use anyhow::{Result, ensure};
use deltaplan_testkit::{Host, Network, isolated};
use deltaplan_zone::invitation::Invitation;
use serde::Deserialize;

use crate::harness::Stage;
use crate::role::{Report, Role};

#[derive(Debug, Deserialize)]
struct View {
    invitation: String,
    pilots: usize,
}

impl View {
    /// The IP addresses in the invitation, sorted.
    fn addresses(&self) -> String {
        let invitation = Invitation::find(&self.invitation).expect("the game has one").unwrap();
        let sockets = invitation.addresses().iter().filter_map(|address| address.socket());
        let mut ips = Vec::from_iter(sockets.map(|socket| socket.ip().to_string()));
        ips.sort();
        ips.join(" ")
    }
}

impl Report for View {
    const ROLE: &str = "invited.play";
    const REPORT: &str = "report";
    const QUIT: &str = "quit";

    type Id = ();
}

/// `friend` invites a new game on `machine`, once their invitation names these addresses.
fn invite(stage: &Stage, friend: &mut Role<View>, addresses: &str, machine: &Host) -> Result<Role<View>> {
    let view = friend.wait_until(addresses, |view| view.addresses() == addresses)?;
    let guest = Role::start(stage, machine, &[&format!("invitation={}", view.invitation)])?;
    ensure!(guest.code == friend.code, "the guest is in another zone");
    Ok(guest)
}

#[test]
fn each_guest_finds_the_host_by_the_one_address_that_works_and_passes_the_invitation_on() -> Result<()> {
    isolated(|| {
        let (stage, network) = (Stage::new()?, Network::new()?);
        let [(anns, ann_cable), (bobs, _), (cats, cat_cable)] = network.lan()?;
        // Ann's address at home is a stranger's in Bob's home.
        let (home, strangers) = (network.switch()?, network.host()?);
        network.switch()?.connect(&anns, "192.168.1.20/24")?;
        home.connect(&strangers, "192.168.1.20/24")?;
        home.connect(&bobs, "192.168.1.2/24")?;
        let stranger = Role::<View>::start(&stage, &strangers, &[])?;
        let mut ann = Role::start(&stage, &anns, &[])?;
        let mut bob = invite(&stage, &mut ann, "10.77.0.1 192.168.1.20", &bobs)?;

        // Cat has only IPv6, which Ann gets in mid-game.
        cats.ip(&format!("-4 address flush dev {}", cat_cable.interface))?;
        cats.ip(&format!("address add 2001:db8::3/64 dev {} nodad", cat_cable.interface))?;
        anns.ip(&format!("address add 2001:db8::1/64 dev {} nodad", ann_cable.interface))?;
        invite(&stage, &mut bob, "10.77.0.1 192.168.1.20 2001:db8::1", &cats)?.quit()?;
        bob.wait_until("Cat's leaving", |view| view.pilots == 2)?;

        ann.kill()?;
        let neighbour = invite(&stage, &mut bob, "10.77.0.2 192.168.1.2", &strangers)?;
        [neighbour, bob, stranger].into_iter().try_for_each(Role::quit)
    })
}
