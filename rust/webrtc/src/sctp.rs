//! The one data channel to a browser: negotiated beforehand as number 0, unordered, and with no retransmissions.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use deltaplan_link::path::MAX_PACKET_BYTES;
use rtc_sctp::{
    Association, AssociationHandle, ClientConfig, DatagramEvent, Endpoint, EndpointConfig, Event, Payload,
    PayloadProtocolIdentifier, ReliabilityType, RtoConfig, ServerConfig, TransportConfig,
};
use rtc_shared::TransportProtocol;

const NOWHERE: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 1));
const PORT: u16 = 5000;
const CHANNEL: u16 = 0;
/// What may be queued or unacknowledged. A packet that waited behind more would be too old to be of use.
const SEND_BUFFER_BYTES: usize = 32 * 1024;
const RECEIVE_BUFFER_BYTES: u32 = 128 * 1024;
/// The library makes an association for each INIT, also for a repeated one. The first to connect is kept.
const MAX_ATTEMPTS: usize = 8;

pub struct Channel {
    endpoint: Endpoint,
    associations: Vec<(AssociationHandle, Association)>,
    is_open: bool,
    transmits: VecDeque<Bytes>,
}

impl Channel {
    /// A browser sends an INIT in either role, and also answers one.
    pub fn new(now: Instant, is_client: bool) -> Result<Self, String> {
        let ms = Duration::from_millis;
        // With the default timeouts, one lost burst stalls the channel for seconds.
        let transport = TransportConfig::default()
            .with_sctp_port(PORT)
            .with_remote_sctp_port(PORT)
            .with_max_num_inbound_streams(1)
            .with_max_num_outbound_streams(1)
            .with_max_receive_buffer_size(RECEIVE_BUFFER_BYTES)
            .with_rto(RtoConfig::new(ms(500), ms(250), ms(500)))
            .with_rack_tlp(true);
        let mut config = EndpointConfig::new();
        config.max_payload_size(MAX_PACKET_BYTES as u32);
        let mut endpoint = Endpoint::new(NOWHERE, TransportProtocol::UDP, Arc::new(config), None);
        let mut associations = Vec::new();
        if is_client {
            associations.push(endpoint.connect(now, ClientConfig::new(transport), NOWHERE).map_err(failure)?);
        } else {
            endpoint.set_server_config(Some(Arc::new(ServerConfig::new(transport))));
        }
        Ok(Self { endpoint, associations, is_open: false, transmits: VecDeque::new() })
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn handle_packet(&mut self, now: Instant, packet: Bytes) {
        match self.endpoint.handle(now, NOWHERE, None, packet) {
            Some((handle, DatagramEvent::NewAssociation(association))) => {
                self.associations.push((handle, association));
                if self.associations.len() == MAX_ATTEMPTS {
                    self.endpoint.reject_new_associations();
                }
            }
            Some((handle, DatagramEvent::AssociationEvent(event))) => {
                if let Some((_, association)) =
                    self.associations.iter_mut().find(|(other, _)| *other == handle)
                {
                    association.handle_event(event);
                }
            }
            _ => {}
        }
    }

    pub fn send(&mut self, now: Instant, packet: Vec<u8>) {
        let Some(Ok(mut stream)) =
            self.associations.first_mut().map(|(_, association)| association.stream(CHANNEL))
        else {
            return;
        };
        if stream.buffered_amount().is_ok_and(|bytes| bytes + packet.len() <= SEND_BUFFER_BYTES) {
            // SCTP has no empty messages, so RFC 8831 marks one byte as standing for none.
            let _ = match packet.is_empty() {
                true => stream.write_with_ppi(now, &[0], PayloadProtocolIdentifier::BinaryEmpty),
                false => stream.write_chunk(now, &packet.into()),
            };
        }
    }

    /// Runs the timers that are due, and follows the association's state.
    pub fn advance(&mut self, now: Instant) -> Result<(), String> {
        let mut connected = None;
        for (handle, association) in &mut self.associations {
            if association.poll_timeout().is_some_and(|at| at <= now) {
                association.handle_timeout(now);
            }
            while let Some(event) = association.poll() {
                match event {
                    Event::Connected => connected = Some(*handle),
                    Event::HandshakeFailed { reason } | Event::AssociationLost { reason, .. } => {
                        return Err(failure(reason));
                    }
                    _ => {}
                }
            }
        }
        if let Some(connected) = connected.filter(|_| !self.is_open) {
            self.endpoint.reject_new_associations();
            self.associations.retain(|(handle, _)| *handle == connected);
            let association = &mut self.associations[0].1;
            // The stream exists already if a message came with the handshake's last packet.
            let _ = association.open_stream(CHANNEL, PayloadProtocolIdentifier::Binary);
            let mut stream = association.stream(CHANNEL).map_err(failure)?;
            stream.set_default_payload_type(PayloadProtocolIdentifier::Binary).map_err(failure)?;
            stream.set_reliability_params(true, ReliabilityType::Rexmit, 0).map_err(failure)?;
            self.is_open = true;
        }
        Ok(())
    }

    /// The next binary message that is no larger than a packet.
    pub fn poll_packet(&mut self) -> Option<Vec<u8>> {
        let mut stream = self.associations.first_mut().filter(|_| self.is_open)?.1.stream(CHANNEL).ok()?;
        loop {
            let message = stream.read().ok()??;
            match (message.ppi, message.to_payload(MAX_PACKET_BYTES)) {
                (PayloadProtocolIdentifier::Binary, Ok(packet)) => return Some(packet.into()),
                (PayloadProtocolIdentifier::BinaryEmpty, _) => return Some(Vec::new()),
                _ => {}
            }
        }
    }

    pub fn poll_transmit(&mut self, now: Instant) -> Option<Bytes> {
        if self.transmits.is_empty() {
            let transmit =
                self.associations.iter_mut().find_map(|(_, association)| association.poll_transmit(now))?;
            if let Payload::RawEncode(packets) = transmit.message {
                self.transmits.extend(packets);
            }
        }
        self.transmits.pop_front()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.associations.iter().filter_map(|(_, association)| association.poll_timeout()).min()
    }
}

fn failure(error: impl std::fmt::Display) -> String {
    format!("the data channel has failed: {error}")
}
