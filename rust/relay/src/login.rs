//! A pilot's login, and the calls that the relay passes on to its owner.

use deltaplan_link::player::Call;
use deltaplan_protocol::v1::AddonLogin;

use super::arrival::Pilot;
use super::output::Output;
use super::refusal::Refusal;
use super::report::RelayEvent;
use super::request::{Answer, Request};

pub(super) fn handle_login(request: &mut Request, pilot: &mut Pilot, login: &AddonLogin) -> Answer {
    pilot.count_join(request.now)?;
    let challenge = request.zones.challenge(request.id);
    pilot.login = request.read_login.map(|read| read(request.now, login, &challenge));
    if let Some((zone, player)) = request.zones.of(request.id).zip(pilot.player(request.now).ok()) {
        request.zones.change(zone.code, |zone| zone.set_player(&pilot.id, &player.id));
    }
    Ok(())
}

pub(super) fn handle_call(request: &Request, pilot: &mut Pilot, data: Vec<u8>) -> Result<Output, Refusal> {
    request.expect_outside()?;
    pilot.count_join(request.now)?;
    pilot.has_called = true;
    let call =
        Call { player: pilot.player(request.now), name: pilot.name.clone(), address: pilot.address, data };
    Ok(Output::Event(RelayEvent::Call { connection: request.id, call: Some(Box::new(call)) }))
}
