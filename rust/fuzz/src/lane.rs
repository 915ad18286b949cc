//! A lane whose other end sends anything.

use deltaplan_link::lane::Lane;
use deltaplan_link::outbox::Outbox;
use deltaplan_link::path::{MAX_PACKET_BYTES, PathCommand, PathEvent};
use deltaplan_protocol::{Class, Encoded, Features, Frame, FrameRef, MAX_READ_BYTES};

/// Each step is a byte that chooses it, a length, and that many bytes. The lane gives only frames and packets of a
/// size that their readers take, and is never due again at once.
pub fn lane(mut bytes: &[u8]) {
    let (mut lane, mut outbox, mut now) = (Lane::default(), Outbox::default(), 0.0);
    outbox.agree(Features::ALL);
    while let Some((&[choice, len], rest)) = bytes.split_first_chunk() {
        let data;
        (data, bytes) = rest.split_at(rest.len().min(len.into()));
        if lane.path_id().is_none() {
            lane.open(now, 1);
            lane.handle_path(now, PathEvent::Opened { is_turn: false });
        }
        let frame = || Encoded::Frame(Frame::Binary(data.repeat(usize::from(choice / 8) + 1).into()));
        match choice % 8 {
            0 => now += f64::from(choice) / 250.0,
            1 => _ = lane.handle_socket_frame(FrameRef::Binary(data)),
            2 => outbox.push(now, frame(), Class::Reliable),
            3 => outbox.push(now, frame(), Class::Datagram { stream: 1 }),
            _ => lane.handle_path(now, PathEvent::Packet(data.to_vec())),
        }
        while let Some(frame) = lane.poll_frame() {
            assert!(frame.len() <= MAX_READ_BYTES);
        }
        while let Some(command) = lane.poll_path(now, &mut outbox, |_| {}) {
            assert!(!matches!(command, PathCommand::Send { packet, .. } if packet.len() > MAX_PACKET_BYTES));
        }
        while lane.poll_socket(now, &mut outbox, |_| {}).is_some() {}
        assert!(lane.figures().is_none_or(|it| (0.0..=1.0).contains(&it.loss) && it.round_trip_s >= 0.0));
        while lane.poll_path(now, &mut outbox, |_| {}).is_some() {}
        assert!(lane.path_due_at(now, &outbox).is_none_or(|at| at > now));
    }
}
