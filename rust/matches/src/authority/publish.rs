//! What an authority tells its audience.

use std::collections::VecDeque;

use deltaplan_link::Recipient;
use deltaplan_protocol::matches::{Phase, Status, View};

use crate::authority::audience::{Audience, Viewer};
use crate::authority::context::{Context, Output, slot_of};
use crate::authority::view_sender::{Due, Patches};
use crate::journal::journaled_game::JournaledGame;
use crate::packet::{Body, packet};
use crate::rules::game::{Output as GameOutput, SPECTATORS};
use crate::value::Value;

/// A notice isn't sent to a game for which this many bytes wait.
const MAX_NOTICE_BACKLOG_BYTES: usize = 64 * 1024;

/// Sends views to those who are due one, then statuses, then notices. A view precedes each status, so that no
/// script hears of a phase without the view for it. `countdowns` gives a status's times.
pub(crate) fn publish(
    audience: &mut Audience,
    mut game: Option<&mut JournaledGame>,
    status: &Status,
    countdowns: impl Fn() -> Status,
    context: Context,
    due_of: impl Fn(&str, &Viewer) -> Due,
    outputs: &mut VecDeque<Output>,
) {
    let mut views: Vec<(i64, Option<Value>)> = Vec::new();
    let mut patches = Patches::default();
    let slot_of =
        |id: &str| slot_of(&status.players, context.members, id).filter(|_| status.phase() != Phase::Lobby);
    let seat_of = |id: &str| slot_of(id).map_or(SPECTATORS, |slot| slot as i64);
    for (id, viewer) in audience.viewers_mut().filter(|(id, _)| (context.backlog)(id) == 0) {
        let has_room = viewer.views.keeps_up()
            && (context.own_id == Some(id) || !viewer.views.is_over_rate(context.now));
        let due = if viewer.needs_status { Due::Reliably } else { due_of(id, viewer) };
        let wants_view = viewer.needs_status || (due != Due::No && has_room);
        if let Some(game) = game.as_mut().filter(|_| wants_view && viewer.has_rules) {
            let slot = if game.has_own_views() { seat_of(id) } else { SPECTATORS };
            let index = views.iter().position(|(other, _)| *other == slot).unwrap_or_else(|| {
                views.push((slot, game.view(slot)));
                views.len() - 1
            });
            // A player whose first view fails must still count as loaded.
            let empty = (!viewer.views.has_view() && slot_of(id).is_some()).then(|| Value::dictionary([]));
            let view = views[index].1.as_ref().or(empty.as_ref());
            let head = head_of(game, viewer);
            let update = view.and_then(|view| viewer.views.show(context.now, view, head, due, &mut patches));
            let update = update.map(|update| packet(viewer.nonce, Body::View(update)));
            outputs.extend(update.map(|update| Output::Send(Recipient::pilot(id), update)));
        }
        if std::mem::take(&mut viewer.needs_status) {
            let (slot, Status { starts_in_s, times_out_in_s, .. }) =
                (slot_of(id).map(|slot| slot as u32), countdowns());
            let status = Status { slot, starts_in_s, times_out_in_s, ..status.clone() };
            viewer.views.note_status();
            outputs.push_back(Output::Send(Recipient::pilot(id), packet(viewer.nonce, Body::Status(status))));
        }
    }
    while let Some(output) = game.as_mut().and_then(|game| game.poll_output()) {
        match output {
            GameOutput::Fault(fault) => outputs.push_back(Output::Fault(fault)),
            GameOutput::Notice(notice, slots) => {
                let hears = |(id, viewer): &(&str, &Viewer)| {
                    let is_meant = slots.as_ref().is_none_or(|slots| slots.contains(&seat_of(id)));
                    is_meant
                        && viewer.has_rules
                        && viewer.views.keeps_up()
                        && (context.backlog)(id) < MAX_NOTICE_BACKLOG_BYTES
                };
                outputs.extend(audience.viewers().filter(hears).map(|(id, viewer)| {
                    Output::Send(Recipient::pilot(id), packet(viewer.nonce, Body::Notice(notice.clone())))
                }));
            }
        }
    }
}

/// What a view says of the match and of its reader's own moves.
fn head_of(game: &JournaledGame, viewer: &Viewer) -> View {
    let (tick, (input_tick, arrived_s)) = (game.tick(), viewer.input.receipt());
    let arrival_s = if input_tick == 0 { 0.0 } else { arrived_s - game.info().seconds_of(tick) };
    View {
        tick,
        revision: game.revision(),
        command_sequence: if game.info().has("_predict") { viewer.command_sequence } else { 0 },
        input_tick,
        input_arrival_ms: (arrival_s * 1000.0).ceil() as i32,
        ..View::default()
    }
}
