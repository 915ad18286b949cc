//! What both ends agree on about packets.

use deltaplan_link::streams::StreamId;
pub use deltaplan_protocol::matches::packet::Body;
use deltaplan_protocol::matches::{Command, Ending, LastMatch, Packet, Phase, Status, View};
use prost::Message;

/// The stream that carries the packets.
pub const STREAM: StreamId = StreamId::new(1).unwrap();
pub const VERSION: u32 = 3;
pub const BEACON_INTERVAL_S: f64 = 1.0;
/// The bit that marks a worker's step as a command.
pub const COMMAND_STEP: u64 = 1 << 63;
/// How many bytes a packet counts for against a rate besides its own, to cover the headers on its way.
pub const HEADER_BYTES: usize = 100;
/// Bytes in a command's name and arguments together.
const MAX_COMMAND_BYTES: usize = 4096;
/// How many endings a status remembers.
pub const KEPT_ENDINGS: usize = 4;

pub fn packet(nonce: u32, body: Body) -> Packet {
    Packet { version: VERSION, nonce, body: Some(body) }
}

/// Whether the packet goes at once or not at all, because the next one makes up for it.
pub fn is_datagram(packet: &Packet) -> bool {
    matches!(&packet.body, Some(Body::Input(_) | Body::View(View { base: 1.., .. })))
}

/// How many bytes a message counts for against a rate.
pub fn weight(message: &impl Message) -> f64 {
    (message.encoded_len() + HEADER_BYTES) as f64
}

/// The error says that the command is too large.
pub fn check_size(command: &Command) -> Result<(), String> {
    let fits = command.name.len() + command.arguments.len() <= MAX_COMMAND_BYTES;
    fits.then_some(()).ok_or_else(|| format!("a command may take {MAX_COMMAND_BYTES} bytes"))
}

pub fn has_ended(phase: Phase) -> bool {
    matches!(phase, Phase::Finished | Phase::Aborted)
}

pub fn ending_of<'a>(status: &'a Status, match_id: &[u8]) -> Option<&'a Ending> {
    status.endings.iter().rfind(|ending| ending.match_id == match_id)
}

pub fn add_ending(status: &mut Status, ending: Ending) {
    status.phase = ending.phase;
    status.endings.retain(|other| other.match_id != ending.match_id);
    status.endings.push(ending);
    status.endings.drain(..status.endings.len().saturating_sub(KEPT_ENDINGS));
}

/// What a match of these rules knows of the one before, given the zone's last status. A lobby or a match that was
/// aborted passes on what it knew itself.
pub fn last_match(last: &Status, rules: &str, version: &str) -> Option<LastMatch> {
    let ending = ending_of(last, &last.match_id).filter(|ending| ending.phase() == Phase::Finished);
    let finished = ending.map(|it| LastMatch { result: it.result.clone(), players: last.players.clone() });
    finished
        .or_else(|| last.last_match.clone())
        .filter(|_| last.rules == rules && last.rules_version == version)
}
