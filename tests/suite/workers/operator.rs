//! The operator's page in Chromium, and its routes.

use anyhow::{Context, Result};
use deltaplan_testkit::browser::{self, Browser, Tab};
use deltaplan_testkit::skip;
use serde_json::json;

use super::crowd::Crowd;
use super::site::{ADMIN_SECRET, Site, WORKER_SECRET};
use super::storage::Kind;
use super::with_storage;

const HOSTILE: [&str; 5] =
    ["<img src=x onerror=", "</td><b id=owned>", "\"'><svg onload=a=1>", "\u{202e}Alice", "Eve"];

/// Clicks on an element as a mouse does.
fn click(tab: &Tab, element: &str) -> Result<()> {
    tab.wait_until(&format!("{element} != null"))?;
    let centre = format!(
        "{{ const it = {element}; it.scrollIntoView(); const box = it.getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }}"
    );
    tab.click(serde_json::from_value(tab.evaluate(&centre)?)?)
}

fn press(tab: &Tab, section: &str, label: &str) -> Result<()> {
    click(
        tab,
        &format!(
            "[...document.querySelectorAll('{section} button')].find(it => it.textContent === '{label}')"
        ),
    )
}

fn type_into(tab: &Tab, field: &str, text: &str) -> Result<()> {
    click(tab, &format!("document.querySelector('{field}')"))?;
    tab.call("Input.insertText", json!({"text": text})).map(drop)
}

fn shows(tab: &Tab, section: &str, text: &str) -> Result<()> {
    tab.wait_until(&format!("document.querySelector('{section}').innerText.includes({})", json!(text)))
}

fn confirm(tab: &Tab, label: &str) -> Result<()> {
    press(tab, "dialog[open]", label).and_then(|()| tab.wait_until("!document.querySelector('dialog').open"))
}

fn ends_voids_and_bans(kind: Kind) -> Result<()> {
    if !browser::is_installed() {
        return skip(browser::MISSING);
    }
    with_storage(kind, |stage, storage| {
        let mut site = Site::new(stage, 8080, storage.location())?;
        site.has_operator = true;
        site.start_server().and(site.start_worker(&[])).and(site.wait_for_worker())?;
        let tab = Browser::start(None, &[])?.tab()?;
        let log = tab.log();
        tab.resize([1280, 1300], false).and(tab.go_to(&format!("http://{}/admin", site.address)))?;
        for (secret, section, text) in
            [("a guess", "#notice", "not the admin secret"), (ADMIN_SECRET, "#workers", "vault 1")]
        {
            tab.wait_until("!document.querySelector('#login').hidden")?;
            type_into(&tab, "#secret", secret)
                .and(press(&tab, "#login", "Open"))
                .and(shows(&tab, section, text))?;
        }

        let mut crowd = Crowd::new(&site, &site.address, &HOSTILE[..2])?;
        crowd.wait_for_matches().and_then(|()| crowd.finish())?;
        drop(crowd);
        let mut crowd = Crowd::new(&site, &site.address, &HOSTILE)?;
        let running = |crowd: &Crowd| crowd.rivals.iter().filter(|it| it.is_running()).count();
        crowd.play("two matches", |crowd| running(crowd) == 4)?;
        HOSTILE[..2].iter().try_for_each(|name| shows(&tab, "#results", name))?;
        tab.wait_until("document.querySelectorAll('#matches .player, #zones .player').length === 8")?;
        shows(&tab, "#queues", "duel")?;
        assert_eq!(
            tab.evaluate("document.querySelector('main img, main svg, #owned') ?? window.a ?? null")?,
            json!(null)
        );
        if let Some(file) = std::env::var_os("SCREENSHOT") {
            std::fs::write(file, tab.screenshot()?)?;
        }

        press(&tab, "#results", "Void").and(confirm(&tab, "Void it")).and(shows(&tab, "#results", "void"))?;
        assert_eq!(site.json("/v1/ladder?rules=vault&mode=duel")?["player_count"], 0);
        press(&tab, "#matches", "End").and(confirm(&tab, "End it"))?;
        crowd.play("the end", |crowd| running(crowd) == 2)?;
        shows(&tab, "#results", "aborted: ENDED_BY_OPERATOR")?;
        tab.wait_until("document.querySelectorAll('#matches .player').length === 2")?;

        press(&tab, "#matches", "Ban").and(type_into(&tab, "#reason", "<b>aimbot</b> & more"))?;
        type_into(&tab, "#duration", "2 days").and(confirm(&tab, "Ban"))?;
        let is_banned = |failures: &[String]| {
            failures.iter().any(|it| it.ends_with("banned this player: <b>aimbot</b> & more"))
        };
        crowd.play("the ban", |crowd| crowd.rivals.iter().any(|it| is_banned(&it.failures)))?;
        shows(&tab, "#bans", "<b>aimbot</b> & more")?;

        // It outlasts a restart.
        site.end_server("TERM").and(site.start_server()).and(site.wait_for_worker())?;
        let index = crowd.rivals.iter().position(|it| is_banned(&it.failures)).context("one is banned")?;
        crowd.rivals[index].search();
        crowd.play("the refusal", |crowd| {
            crowd.rivals[index].failures.last().is_some_and(|it| it.starts_with("BANNED"))
        })?;
        press(&tab, "#bans", "Lift").and(confirm(&tab, "Lift it")).and(shows(&tab, "#bans", "None."))?;
        let errors = Vec::from_iter(
            log.try_iter().filter(|line| !line.contains("401") && !line.contains("net::ERR_")),
        );
        assert_eq!(errors, [""; 0]);
        site.kill_worker(0).and(site.end_server("TERM"))
    })
}

#[test]
fn the_page_shows_text_as_text_and_ends_voids_and_bans_on_sqlite() -> Result<()> {
    ends_voids_and_bans(Kind::Sqlite)
}

#[test]
fn the_page_shows_text_as_text_and_ends_voids_and_bans_on_postgres() -> Result<()> {
    ends_voids_and_bans(Kind::Postgres)
}

#[test]
fn the_routes_are_private_and_name_what_is_wrong() -> Result<()> {
    with_storage(Kind::Sqlite, |stage, storage| {
        let mut site = Site::new(stage, 8080, storage.location())?;
        site.start_server()?;
        assert_eq!([site.get("/admin")?.0, site.get("/v1/admin/overview")?.0], [404; 2]);
        site.has_operator = true;
        site.end_server("TERM").and(site.start_server())?;
        let unknown = format!("/v1/admin/matches/{}", "0".repeat(32));
        for (method, path, secret, status, text) in [
            ("GET", "/v1/admin/overview", "", 401, "admin secret"),
            ("POST", "/v1/admin/ban?player_id=ann", WORKER_SECRET, 401, "admin secret"),
            ("GET", "/v1/history?player_id=ann", "", 401, "secret"),
            ("GET", "/v1/admin/ban?player_id=ann", ADMIN_SECRET, 405, "only POST"),
            ("POST", "/v1/admin/ban", ADMIN_SECRET, 400, "player_id"),
            ("POST", "/v1/admin/ban?player_id=ann&duration=soon", ADMIN_SECRET, 400, "duration"),
            ("POST", &format!("{unknown}/end"), ADMIN_SECRET, 404, "is running"),
            ("POST", &format!("{unknown}/void"), ADMIN_SECRET, 404, "has ended"),
            ("GET", "/v1/ladder?rules=vault", "", 200, r#""standings":[]"#),
        ] {
            let (got, body) = site.request(method, path, secret)?;
            let body = String::from_utf8(body)?;
            assert!(got == status && body.contains(text), "{method} {path}: {got} {body}");
        }
        site.end_server("TERM")
    })
}
