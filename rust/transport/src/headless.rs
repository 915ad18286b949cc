//! A player of matches with no Godot, for load tests. It has a real client, and knows its rules only by name.

use std::rc::Rc;

use deltaplan_link::Time;
use deltaplan_link::roster::{ZoneChange, ZoneView};
use deltaplan_link::streams::Input;
use deltaplan_matches::value::Value;
use deltaplan_matches::{Info, Matches, Report, Rulebook, STREAM, Shown};
use deltaplan_protocol::{Contract, Object};
use deltaplan_zone::address::Address;
use deltaplan_zone::client::{Event, Identity, Notice, ZoneRequest};

use crate::client::ClientDriver;
use crate::driver::Driver;
use crate::{clock, random_seed};

pub struct HeadlessPlayer {
    client: ClientDriver,
    matches: Matches,
    zone: ZoneView,
    shown: Shown,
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
        Ok(Self { client, matches, zone: ZoneView::default(), shown: Shown::default() })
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
                Event::Failed { code, text } => return Err(format!("{code}: {text}")),
                Event::Zone(ZoneChange::Failed { code, text }, _) => return Err(format!("{code}: {text}")),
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
