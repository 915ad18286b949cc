//! Invitations as links: the one that has opened the game's page, and the one that leads to it.
//!
//! The invitation is the link's fragment, which a browser sends to no server.

use std::cell::RefCell;

use deltaplan_zone::invitation::Invitation;
use godot::prelude::*;

use crate::convert::text;
use crate::driver::page::{self, PageEvent, Watch};
use crate::engine;

thread_local! {
    /// All zone nodes share it. `None` until it is first needed.
    static OPENED_WITH: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Emits the node's `page_invitation_changed` for each link that is pasted into the running tab.
pub fn watch(node: InstanceId) -> Watch {
    // It is read now, because a duplicated tab has its storage emptied after this frame.
    invitation();
    page::watch(move |event| {
        if let Some(pasted) = (event == PageEvent::Fragment).then(in_fragment).flatten()
            && let Ok(mut node) = Gd::<Node>::try_from_instance_id(node)
        {
            node.call_deferred("emit_signal", vslice!["page_invitation_changed", text(&pasted)]);
            OPENED_WITH.set(Some(pasted));
        }
    })
}

/// The invitation of the link, or after a reload that of the zone which this tab was in.
pub fn invitation() -> String {
    OPENED_WITH.with_borrow_mut(|known| {
        known.get_or_insert_with(|| in_fragment().unwrap_or_else(|| page::load(&storage_key()))).clone()
    })
}

/// The game is in the zone of `current`. The address bar stops showing a secret, which a kick may also outdate.
pub fn handle_zone(current: &str, is_remembered: bool) {
    OPENED_WITH.set(Some(String::new()));
    if page::store(&storage_key(), if is_remembered { current } else { "" }) && in_fragment().is_some() {
        page::drop_fragment();
    }
}

/// The zone is left, or can't be entered. If it was only out of reach, a reload tries again.
pub fn handle_zone_end(may_return: bool) {
    OPENED_WITH.set(Some(String::new()));
    if !may_return {
        page::store(&storage_key(), "");
    }
}

/// The bare invitation if the game has no page. The query of the page that it runs in may hold the player's login.
pub fn link_to(invitation: &str) -> String {
    let (chosen, own) = (engine::web_page(), page::location());
    let page = if chosen.trim().is_empty() { own.split('?').next() } else { Some(chosen.trim()) };
    match page.and_then(|page| page.split('#').next()).unwrap_or_default() {
        page if page.is_empty() || invitation.is_empty() => invitation.to_owned(),
        page if page.contains("://") => format!("{page}#{invitation}"),
        page => format!("https://{page}#{invitation}"),
    }
}

/// A damaged invitation counts too, so that `join` can say what is wrong with it.
fn in_fragment() -> Option<String> {
    let location = page::location();
    let (_, fragment) = location.split_once('#')?;
    Some(Invitation::find(fragment)?.map_or_else(|_| fragment.to_owned(), |found| found.to_string()))
}

/// Games on one site share a tab's storage.
fn storage_key() -> String {
    format!("invitation of {}", engine::setting_value("application/config/name"))
}
