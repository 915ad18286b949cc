//! A player of matches with no Godot, for load tests. It has a real client, and knows its rules only by name.

use std::rc::Rc;

use deltaplan_link::Time;
use deltaplan_link::roster::{ZoneChange, ZoneView};
use deltaplan_link::streams::Input;
use deltaplan_matches::search::{SearchOutput, Whereabouts};
use deltaplan_matches::value::Value;
use deltaplan_matches::{Info, Matches, Report, Rulebook, STREAM, Shown};
use deltaplan_protocol::matches::Search;
use deltaplan_protocol::{Contract, Object};
use deltaplan_zone::address::Address;
use deltaplan_zone::client::{Event, Identity, Notice, Settings, ZoneRequest};

use crate::calls::{Caller, Searcher};
use crate::client::ClientDriver;
use crate::driver::Driver;
use crate::{clock, random_seed};

pub struct HeadlessPlayer {
    client: ClientDriver,
    matches: Matches,
    zone: ZoneView,
    shown: Shown,
    search: Option<OwnSearch>,
}

struct OwnSearch {
    searcher: Searcher<ClientDriver>,
    caller: Caller,
    /// Where the game is, unless it is inside a zone.
    outside: Whereabouts<'static>,
}

impl HeadlessPlayer {
    /// It can't be an authority, so it may open matches only on workers.
    pub fn new(rules: &str, version: &str) -> Result<Self, String> {
        let info = Value::dictionary([("name", Value::text(rules)), ("version", Value::text(version))]);
        let info = Rc::new(Info::new(&info, Default::default())?);
        let mut matches = Matches::new(random_seed());
        let make = Rc::new(|_: &_| -> Box<_> { panic!("a player with no rules has been asked to run them") });
        matches.add_rules(Rulebook { info, make }).map_err(|refusal| refusal.text)?;
        let client = ClientDriver::new(Contract::built_in().clone());
        Ok(Self { client, matches, zone: ZoneView::default(), shown: Shown::default(), search: None })
    }

    /// Joins the zone with this code, or creates one.
    pub fn enter(&self, server: &str, identity: Identity, code: Option<String>) {
        self.client.with(|client, now| {
            client.connect(now, Address::parse(server, |_| false), identity);
            client.enter_zone(
                now,
                code.map_or_else(|| ZoneRequest::Create((&Object::new()).into()), ZoneRequest::Join),
                None,
            );
        });
    }

    /// Thousands of players can then share one thread. Call it before `enter`.
    pub fn run_on(&self, runtime: tokio::runtime::Handle) {
        self.client.run_on(runtime);
    }

    pub fn set_use_udp(&self, use_udp: bool) {
        self.client.with(|client, _| client.configure(&Settings { use_udp, ..Settings::default() }));
    }

    /// Follow it with [`update_search`](Self::update_search) after each `update`.
    pub fn find_match(&mut self, caller: Caller, request: Search) {
        self.client.with(|client, now| client.set_login(now, caller.login.clone()));
        let searcher = Searcher::new(caller.clone(), request);
        self.search = Some(OwnSearch { searcher, caller, outside: Whereabouts::Left });
    }

    /// Gives the search's outputs, which it has carried out.
    pub fn update_search(&mut self) -> Vec<SearchOutput> {
        let Some(search) = &mut self.search else { return Vec::new() };
        let inside = self.zone.is_inside().then_some(Whereabouts::Inside { code: &self.zone.code });
        let outputs = search.searcher.update(inside.unwrap_or(search.outside), &self.shown);
        outputs.iter().for_each(|output| match output {
            SearchOutput::Join { code, name } => self.join_found(code, name),
            SearchOutput::Leave => self.leave(),
            SearchOutput::Done(_) => self.search = None,
            SearchOutput::Waiting(..) => {}
        });
        outputs
    }

    fn join_found(&mut self, code: &str, name: &str) {
        self.leave();
        let Some(OwnSearch { caller, outside, .. }) = &mut self.search else { return };
        *outside = Whereabouts::Entering;
        let (server, identity) = (caller.login.address(), Identity::new(name, &caller.identity.game_version));
        self.enter(server.as_str(), identity, Some(code.to_owned()));
    }

    pub fn leave(&mut self) {
        self.client.with(|client, now| client.disconnect(now));
        self.zone = ZoneView::default();
    }

    pub fn zone(&self) -> &ZoneView {
        &self.zone
    }

    pub fn shown(&self) -> &Shown {
        &self.shown
    }

    /// What `action` sends leaves at once.
    pub fn with<T>(&mut self, action: impl FnOnce(&mut Matches, Time) -> T) -> T {
        let outcome = action(&mut self.matches, clock::now());
        if self.matches.needs_flush() {
            self.client.with(|client, now| self.matches.flush(now, client.streams()));
        }
        outcome
    }

    /// One frame's work. The error says why the zone is lost, or couldn't be entered.
    pub fn update(&mut self) -> Result<Vec<Report>, String> {
        while let Some(event) = self.client.read(|client, _| client.poll_event()) {
            let input = match event {
                Event::Failed { .. } if self.search.is_some() => None,
                Event::Zone(ZoneChange::Failed { .. }, view) if let Some(search) = &mut self.search => {
                    search.outside = Whereabouts::Failed;
                    self.zone.clone_from(&view);
                    Some(Input::Zone(view))
                }
                Event::Failed { code, text } => return Err(format!("{code}: {text}")),
                Event::Zone(ZoneChange::Failed { code, text }, view) => {
                    self.zone.clone_from(&view);
                    self.matches.handle_input(clock::now(), Input::Zone(view));
                    return Err(format!("{code}: {text}"));
                }
                Event::Zone(_, view) => {
                    self.zone.clone_from(&view);
                    Some(Input::Zone(view))
                }
                Event::Notice(Notice::Stream(STREAM, input)) => Some(input),
                _ => None,
            };
            input.into_iter().for_each(|input| self.matches.handle_input(clock::now(), input));
        }
        self.with(Matches::update);
        let reports: Vec<_> = std::iter::from_fn(|| self.matches.poll_report()).collect();
        if let Some(Report::Changed(shown)) =
            reports.iter().rfind(|report| matches!(report, Report::Changed(_)))
        {
            self.shown = shown.clone();
        }
        Ok(reports)
    }
}
