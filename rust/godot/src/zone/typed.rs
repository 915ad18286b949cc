//! What a player has typed or pasted to join a zone: a code, or an invitation.

use deltaplan_zone::address::{AddressError, parse_code};
use deltaplan_zone::client::ZoneRequest;
use deltaplan_zone::invitation::Invitation;
use deltaplan_zone::user_input;
use godot::prelude::*;

use crate::convert::string_of;
use crate::driver::{factories, page};

/// The code and text of a `zone_error`.
pub type Refusal = (&'static str, String);

/// A blank code asks for the server's only zone.
pub fn request_to_join(typed: &GString) -> Result<ZoneRequest, Refusal> {
    Ok(match read_invitation(typed)? {
        Some(invitation) => ZoneRequest::Accept(invitation),
        None => ZoneRequest::Join(if is_blank(typed) { String::new() } else { read_code(typed)? }),
    })
}

pub fn read_code(typed: &GString) -> Result<String, Refusal> {
    parse_code(&string_of(typed)).map_err(|cause| ("BAD_CODE", cause))
}

pub fn read_invitation(typed: &GString) -> Result<Option<Invitation>, Refusal> {
    Invitation::find(&string_of(typed)).transpose().map_err(|error| ("BAD_INVITATION", error.to_string()))
}

/// The invitation that is in the field for a code or in that for an address, with the addresses that this game can dial.
pub fn invitation_in(code: &GString, address: &GString) -> Result<Option<Invitation>, Refusal> {
    let invitation = match read_invitation(code)? {
        Some(invitation) => Some(invitation),
        None => read_invitation(address)?,
    };
    let usable =
        invitation.map(|it| it.within_reach(|scheme| factories::find(scheme).is_some(), &page::location()));
    usable.transpose().map_err(|error: AddressError| (error.code(), error.to_string()))
}

pub fn is_blank(typed: &GString) -> bool {
    user_input::trim(&string_of(typed)).is_empty()
}
