use std::collections::VecDeque;

use deltaplan_protocol::{Class, Feature, Features, Frame};
use proptest::prelude::*;

use super::*;

#[derive(Clone, Debug)]
enum Step {
    /// A frame's class and size.
    Send(Class, usize),
    /// The packet with this place among those that are under way arrives, or is lost.
    Packet {
        is_forward: bool,
        place: usize,
        arrives: bool,
    },
    Socket,
    Wait(f64),
    Reopen,
}

#[derive(Default)]
struct End {
    lane: Lane,
    outbox: Outbox,
    packets: Vec<Vec<u8>>,
    socket: VecDeque<Frame>,
    /// The first four bytes of each frame that was read.
    read: Vec<usize>,
}

impl End {
    fn open(&mut self, now: Time) {
        self.lane.close();
        self.packets.clear();
        self.lane.open(now, 1);
        self.lane.handle_path(now, PathEvent::Opened { is_turn: false });
    }

    fn note(&mut self, frame: &[u8]) {
        assert!(frame[4..].iter().enumerate().all(|(index, byte)| *byte == (index / 7) as u8));
        self.read.push(u32::from_le_bytes(*frame.first_chunk().unwrap()) as usize);
    }

    fn settle(&mut self, now: Time) {
        while let Some(frame) = self.lane.poll_frame() {
            self.note(&frame);
        }
        while let Some(PathCommand::Send { packet, .. }) = self.lane.poll_path(now, &mut self.outbox, |_| {})
        {
            self.packets.push(packet);
        }
        while let Some(Transmit::Frame(frame)) = self.lane.poll_socket(now, &mut self.outbox, |_| {}) {
            self.socket.push_back(frame);
        }
    }

    fn read_socket(&mut self, frame: &Frame, now: Time) {
        if self.lane.handle_socket_frame(frame.as_ref()) {
            self.note(frame.bytes());
        }
        self.settle(now);
    }
}

fn step() -> impl Strategy<Value = Step> {
    let class = prop_oneof![1 => Just(Class::Control), 3 => Just(Class::Reliable), 3 => Just(Class::Datagram { stream: 1 })];
    let size = prop_oneof![10 => 0..100usize, 2 => 900..5000usize, 1 => 30_000..36_000usize];
    let packet = (any::<bool>(), prop_oneof![4 => Just(0), 1 => 0..4usize], prop::bool::weighted(0.85));
    prop_oneof![
        60 => (class, size).prop_map(|(class, size)| Step::Send(class, size)),
        200 => packet.prop_map(|(is_forward, place, arrives)| Step::Packet { is_forward, place, arrives }),
        20 => Just(Step::Socket),
        20 => (0.0..0.08).prop_map(Step::Wait),
        1 => Just(Step::Reopen),
    ]
}

proptest! {
    #[test]
    fn ordered_frames_come_once_and_in_order_and_lossy_ones_pass_no_barrier(steps in prop::collection::vec(step(), 600)) {
        let (mut ends, mut now, mut sent) = ([End::default(), End::default()], 0.0, Vec::new());
        ends[0].outbox.agree(Features::ALL.keep_if(Feature::Receipts, false));
        ends.iter_mut().for_each(|end| end.open(now));
        for step in steps {
            match step {
                Step::Send(class, size) => {
                    let bytes = (sent.len() as u32).to_le_bytes().into_iter().chain((0..size).map(|it| (it / 7) as u8));
                    ends[0].outbox.push(now, Encoded::Frame(Frame::Binary(bytes.collect())), class);
                    sent.push(class);
                }
                Step::Packet { is_forward, place, arrives } => {
                    let packets = &mut ends[usize::from(!is_forward)].packets;
                    if let Some(packet) = (place < packets.len()).then(|| packets.remove(place)).filter(|_| arrives) {
                        ends[usize::from(is_forward)].lane.handle_path(now, PathEvent::Packet(packet));
                    }
                }
                Step::Socket => ends[0].socket.pop_front().iter().for_each(|frame| ends[1].read_socket(frame, now)),
                Step::Wait(seconds) => now += seconds,
                Step::Reopen => ends.iter_mut().for_each(|end| end.open(now)),
            }
            ends.iter_mut().for_each(|end| end.settle(now));
        }
        let [sender, reader] = &mut ends;
        sender.outbox.close(1000);
        sender.settle(now);
        sender.socket.iter().for_each(|frame| reader.read_socket(frame, now));

        let read_of = |keeps: fn(Class) -> bool| Vec::from_iter(reader.read.iter().copied().filter(|it| keeps(sent[*it])));
        let ordered = (0..sent.len()).filter(|it| !sent[*it].is_lossy());
        prop_assert_eq!(read_of(|class| !class.is_lossy()), Vec::from_iter(ordered));
        prop_assert!(read_of(|class| class != Class::Reliable).is_sorted_by(|one, next| one < next));
    }
}
