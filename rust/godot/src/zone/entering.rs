//! Getting into a zone and out of it: which client, which server, and the search on the LAN.

use std::net::SocketAddr;
use std::rc::Rc;

use deltaplan_link::Time;
use deltaplan_link::roster::{ZoneChange, ZoneView};
use deltaplan_protocol::contract::canonicalize;
use deltaplan_protocol::v1::{AddonAccess, AddonEntry};
use deltaplan_protocol::{Contract, DEFAULT_PORT, FrameError, Object, json};
use deltaplan_zone::address::Address;
use deltaplan_zone::client::{Client, Identity, SavedSecret, ZoneRequest};
use deltaplan_zone::lan::EXPIRY_S;
use godot::prelude::*;

use super::changes::{self, handle_change};
use super::channel::handle_notice;
use super::typed::{Refusal, invitation_in, is_blank, read_code, read_invitation, request_to_join};
use super::{NetZoneNode, page_link, reachability};
use crate::client::{self, Core, NetClientNode, ZoneListener};
use crate::convert::{message_of, string_of, text};
use crate::driver::{Driver, HostConfig, Listener, clock, factories};
use crate::{discovery, engine, multiplayer, outcome};

/// A `join` with no address, until its code is announced.
pub struct LanSearch {
    listener: Listener,
    code: String,
    pilot_name: GString,
    gives_up_at: Time,
}

/// Emits a refusal, and gives what the script's call returns.
pub fn report_refusal(this: &Gd<NetZoneNode>, outcome: Result<bool, Refusal>) -> bool {
    outcome.unwrap_or_else(|(code, cause)| {
        if this.is_instance_valid() {
            let (mut this, result) = (this.clone(), outcome::failure(code, &cause));
            let mut node = this.bind_mut();
            node.entry.refuse(result.clone());
            let resume = (node.core.is_none() && node.lan_search.is_none()).then(|| {
                page_link::handle_zone_end(false);
                node.multiplayer_peer.end();
                node.entry.end(result)
            });
            drop(node);
            this.signals().zone_error().emit(code, &text(&cause));
            if let Some(resume) = resume {
                resume();
            }
        }
        false
    })
}

pub fn request_to_create(this: &Gd<NetZoneNode>, zone: &AnyDictionary) -> Result<ZoneRequest, Refusal> {
    let core = client_of(this)?.bind().core.clone();
    let request = create_request(&core.dictionaries.contract, zone, string_of(&this.bind().world_hash));
    request.map_err(|error| ("BAD_MESSAGE", error.to_string()))
}

fn create_request(
    contract: &Contract,
    zone: &AnyDictionary,
    own_hash: String,
) -> Result<ZoneRequest, FrameError> {
    let (message, data) = (contract.index_of("CreateZone"), vdict! { "zone" => &zone.to_variant() });
    let mut body = message_of(contract, message, &data.upcast_any_dictionary())
        .and_then(|mut body| canonicalize(contract, message, &mut body).map(|()| body))
        .map_err(|error| error.inside("createZone"))?;
    let parameters = body.entry("zone").or_insert(Object::new().into());
    if !own_hash.is_empty() && parameters.get("worldHash").is_none() {
        parameters["worldHash"] = own_hash.into();
    }
    let request = ZoneRequest::Create((&*parameters).into());
    // The frame must fit whichever id and secret it gets.
    let access = Some(Box::new(AddonAccess {
        password_salt: vec![0; 16],
        password_key: vec![0; 32],
        ..AddonAccess::default()
    }));
    let entry =
        AddonEntry { stream_secret: "0".repeat(32), needs_no_code: true, access, ..AddonEntry::default() };
    json::encode(contract, &request.clone().envelope(u32::MAX, Some(entry))).map(|_| request)
}

pub fn create(
    this: &Gd<NetZoneNode>,
    zone: &AnyDictionary,
    pilot_name: &GString,
    address: &GString,
) -> Result<bool, Refusal> {
    connect(
        this,
        request_to_create(this, zone)?,
        pilot_name,
        Some(address).filter(|address| !is_blank(address)),
    )
}

pub fn join(
    this: &Gd<NetZoneNode>,
    code: &GString,
    pilot_name: &GString,
    address: &GString,
) -> Result<bool, Refusal> {
    if let Some(mut invitation) = invitation_in(code, address)? {
        // A host can't know the address of a port that is forwarded by hand, or of a tunnel.
        if matches!(read_invitation(address), Ok(None))
            && let Ok(typed) = Address::parse(&string_of(address), |_| false)
        {
            invitation = invitation.also_at(typed);
        }
        let first = text(invitation.addresses()[0].as_str());
        return connect(this, ZoneRequest::Accept(invitation), pilot_name, Some(&first));
    }
    if !is_blank(address) {
        return connect(this, request_to_join(code)?, pilot_name, Some(address));
    }
    let code = read_code(code)?;
    let client = client_of(this)?;
    leave(this);
    check_alive(this, &client)?;
    let listener = discovery::listen(this.bind().lan_port).map_err(|cause| ("ZONE_NOT_FOUND", cause))?;
    let mut this = this.clone();
    this.bind_mut().lan_search = Some(LanSearch {
        listener,
        code,
        pilot_name: pilot_name.clone(),
        gives_up_at: clock::now() + EXPIRY_S,
    });
    this.bind_mut().entry.cancel();
    this.bind_mut().entry.begin();
    this.bind().ticker.set_running(true);
    Ok(true)
}

/// `typed` is an invitation, a code that is joined at `relay` or on the LAN, or else the address of a server with one zone.
pub fn join_typed(
    this: &Gd<NetZoneNode>,
    typed: &GString,
    port: u16,
    pilot_name: &GString,
    relay: &GString,
) -> Result<bool, Refusal> {
    if is_blank(typed) || read_code(typed).is_ok() || read_invitation(typed)?.is_some() {
        return join(this, typed, pilot_name, relay);
    }
    let port = if port == 0 { DEFAULT_PORT } else { port };
    let address =
        match Address::parse_with_port(&string_of(typed), port, |scheme| factories::find(scheme).is_some()) {
            Ok(Address::WebSocket(url)) => text(url.as_str()),
            _ => typed.clone(),
        };
    join(this, &GString::new(), pilot_name, &address)
}

/// Without an address this game hosts.
fn connect(
    this: &Gd<NetZoneNode>,
    request: ZoneRequest,
    pilot_name: &GString,
    address: Option<&GString>,
) -> Result<bool, Refusal> {
    let (client, config) = (client_of(this)?, host_config(this)?);
    leave(this);
    check_alive(this, &client)?;
    NetClientNode::hang_up(&client);
    check_alive(this, &client)?;
    let core = client.bind().core.clone();
    core.driver.configure_hosting(config);
    this.clone().bind_mut().has_started_server = address.is_none();
    let address = match address {
        Some(address) => address.clone(),
        None => {
            let server = core
                .driver
                .host()
                .map_err(|error| ("HOST_FAILED", format!("cannot start a server: {error}")))?;
            changes::show_server(this, &core);
            text(&server.address().to_string())
        }
    };
    attach(this, &client, core, &request, true)?;
    let token = recall_seat(this, &request, pilot_name);
    let seat_name = token.as_ref().and_then(|_| this.bind().seat_memory.recalled_name().map(text));
    Ok(NetClientNode::open(
        &client,
        &address,
        seat_name.as_ref().unwrap_or(pilot_name),
        Some((request, token)),
    ))
}

/// Asks for a zone on the current connection.
pub fn ask(this: &Gd<NetZoneNode>, request: ZoneRequest) -> Result<bool, Refusal> {
    let (client, config) = (client_of(this)?, host_config(this)?);
    let owned_connection = std::mem::take(&mut this.clone().bind_mut().owns_connection);
    leave(this);
    check_alive(this, &client)?;
    let core = client.bind().core.clone();
    if core.driver.read(|client, _| client.is_idle()) {
        return Err(("CONNECT_FAILED", "the client is not connected".to_owned()));
    }
    core.driver.configure_hosting(config);
    attach(this, &client, core.clone(), &request, owned_connection)?;
    let token = recall_seat(this, &request, &client.bind().pilot_name);
    core.driver.with(|client, now| client.enter_zone(now, request, token));
    Ok(true)
}

/// The secret of the seat that this game had in that zone before it was restarted.
fn recall_seat(this: &Gd<NetZoneNode>, request: &ZoneRequest, typed_name: &GString) -> Option<SavedSecret> {
    let (Some(code), true) = (request.code(), this.bind().remember_seat) else { return None };
    this.clone().bind_mut().seat_memory.recall(code, &Identity::new(&string_of(typed_name), "").name)
}

fn attach(
    this: &Gd<NetZoneNode>,
    client: &Gd<NetClientNode>,
    core: Rc<Core>,
    request: &ZoneRequest,
    owns_connection: bool,
) -> Result<(), Refusal> {
    check_alive(this, client)?;
    // A client is in one zone, so another node that uses it must let go.
    let previous = client.bind().zone.map(|listener| listener.id).filter(|id| *id != this.instance_id());
    if let Some(mut previous) = previous.and_then(|id| Gd::<NetZoneNode>::try_from_instance_id(id).ok()) {
        previous.bind_mut().owns_connection = false;
        leave(&previous);
        check_alive(this, client)?;
    }
    let handle_change =
        |id, change, view| Gd::try_from_instance_id(id).map_or((), |node| handle_change(node, change, view));
    let handle_notice =
        |id, notice| Gd::try_from_instance_id(id).map_or((), |node| handle_notice(node, notice));
    let cancel_entry =
        |id| Gd::<NetZoneNode>::try_from_instance_id(id).map_or((), |mut it| it.bind_mut().entry.cancel());
    client.clone().bind_mut().zone =
        Some(ZoneListener { id: this.instance_id(), handle_change, handle_notice, cancel_entry });
    let mut this = this.clone();
    let mut node = this.bind_mut();
    // A handler may have begun a search since this call left the last zone.
    if node.lan_search.take().is_some() {
        node.entry.cancel();
    }
    node.multiplayer_peer.attach(client, &core, matches!(request, ZoneRequest::Create(_)));
    node.core = Some(core);
    node.owns_connection = owns_connection;
    node.entry.begin();
    node.apply_settings();
    Ok(())
}

/// Fails if a handler has freed one of the two.
fn check_alive(this: &Gd<NetZoneNode>, client: &Gd<NetClientNode>) -> Result<(), Refusal> {
    let are_there = this.is_instance_valid() && client.is_instance_valid();
    are_there.then_some(()).ok_or_else(|| ("CONNECT_FAILED", "the client has been freed".to_owned()))
}

pub fn leave(this: &Gd<NetZoneNode>) {
    let was_searching = this.clone().bind_mut().lan_search.take().is_some();
    if was_searching {
        this.clone().bind_mut().entry.cancel();
    }
    if was_searching || this.bind().core.is_some() {
        this.clone().bind_mut().multiplayer_peer.end();
    }
    let node = this.bind();
    let (Some(core), client, owns_connection) =
        (node.active_core(), node.live_client(), node.owns_connection)
    else {
        return;
    };
    drop(node);
    match client {
        Some(client) if owns_connection && client.bind().is_active() => {
            NetClientNode::disconnect_from_server(client)
        }
        Some(client) if client.bind().is_active() => {
            core.driver.with(Client::leave_zone);
            client::deliver(&client);
        }
        _ => handle_change(this.clone(), ZoneChange::Left, ZoneView::default()),
    }
}

/// One frame's work, which there is only while hosting, searching the LAN, asking a router or having a multiplayer peer.
pub fn tick(this: Gd<NetZoneNode>) {
    if reachability::is_watched(&this.bind()) {
        reachability::review(&this);
        if !this.is_instance_valid() {
            return;
        }
    }
    let has_peer = this.bind().multiplayer_peer.watch();
    if !has_peer && this.bind().multiplayer_peer.owns_zone() {
        return leave(&this);
    } else if this.bind().multiplayer_peer.take_playing_change() {
        this.bind().apply_settings();
    }
    if has_peer {
        let ticker = this.bind().ticker;
        multiplayer::check_engine(|| ticker.holder());
    }
    let hosting_core = this.bind().active_core().filter(|_| this.bind().view.is_hosting);
    match hosting_core {
        Some(core) => {
            if let Some(cause) = core.driver.poll_announce_failure() {
                godot_warn!("NetZone: {cause}");
                this.signals().announce_failed().emit(&text(&cause));
            }
        }
        None if this.bind().lan_search.is_some() => drop(report_refusal(&this, search_lan(&this))),
        None if has_peer || reachability::is_watched(&this.bind()) => {}
        None => this.bind().ticker.set_running(false),
    }
}

fn search_lan(this: &Gd<NetZoneNode>) -> Result<bool, Refusal> {
    let Some(search) = this.clone().bind_mut().lan_search.take() else { return Ok(false) };
    let found =
        search.listener.read(|directory| directory.find(&search.code, &engine::game_version()).cloned());
    match found {
        Some(zone) => {
            let address = SocketAddr::new(zone.address, zone.announcement.port as u16).to_string();
            connect(this, ZoneRequest::Join(search.code), &search.pilot_name, Some(&text(&address)))
        }
        None if clock::now() < search.gives_up_at => {
            this.clone().bind_mut().lan_search = Some(search);
            Ok(true)
        }
        None => Err(("ZONE_NOT_FOUND", format!("nobody nearby announces the zone {}", search.code))),
    }
}

fn client_of(this: &Gd<NetZoneNode>) -> Result<Gd<NetClientNode>, Refusal> {
    let advice = "NetZone has no client: add the addon's autoload NetClient, or call setup(client)";
    this.bind().live_client().ok_or_else(|| ("CONNECT_FAILED", advice.to_owned()))
}

fn host_config(this: &Gd<NetZoneNode>) -> Result<HostConfig, Refusal> {
    let node = this.bind();
    let refuse = |property: &'static str| move |cause| ("HOST_FAILED", format!("{property}: {cause}"));
    Ok(HostConfig {
        ip: engine::parse_bind(&node.bind_address).map_err(refuse("bind_address"))?,
        port: engine::parse_port(node.host_port).map_err(refuse("host_port"))?,
        audience: discovery::audience(&node.broadcast_address, node.lan_port)
            .map_err(refuse("announcing"))?,
        migrates: node.host_migration,
        maps_port: node.port_mapping,
        web_page: engine::web_page(),
    })
}
