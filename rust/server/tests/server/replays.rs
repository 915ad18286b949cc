//! Long replays, and readers who take their time.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use deltaplan_matches::replay_of;
use deltaplan_testkit::scratch;
use socket2::SockRef;

use crate::harness::{HOME, Server, TIMEOUT};
use crate::workers::with_secret;

#[test]
fn a_slow_reader_gets_a_whole_replay_and_one_who_stops_gets_nothing_false() -> Result<()> {
    let (folder, id) = (scratch()?, "ab".repeat(16));
    let mut server = Server::spawn(with_secret(folder.path(), &["--header-timeout=2"]))?;
    let journal = Vec::from_iter((0..5_000_000).map(|index| (index % 251) as u8));
    let database = rusqlite::Connection::open(folder.path().join("matches.sqlite"))?;
    database.execute(
        "INSERT INTO matches VALUES (1, '', 0, 1, 0, x'', ?, 0, 1 << 62, 0)",
        [journal.len() as i64],
    )?;
    database.execute("INSERT INTO results VALUES (1, ?, 1, '{}', 0)", [&id])?;
    for (start, records) in (0..).step_by(300_000).zip(journal.chunks(300_000)) {
        database.execute("INSERT INTO journals VALUES (1, ?, ?)", (start, records))?;
    }
    let ask = || {
        let mut socket = server.socket(HOME)?;
        SockRef::from(&socket).set_recv_buffer_size(128 * 1024)?;
        write!(socket, "GET /v1/matches/{id}/replay HTTP/1.1\r\n\r\n")?;
        anyhow::Ok(socket)
    };
    let body = |socket: TcpStream, pause| {
        let mut page = Vec::new();
        while (&socket).take(100_000).read_to_end(&mut page)? > 0 {
            sleep(pause);
        }
        let start = page.windows(4).position(|it| it == b"\r\n\r\n").expect("it is a response");
        anyhow::Ok(page.split_off(start + 4))
    };
    let (slow, stopped, replay) = (ask()?, ask()?, replay_of(&journal));
    // That takes more than twice the time for a header.
    assert!(body(slow, Duration::from_millis(100))? == replay);
    server.process.wait_for("reason=slow-reader", TIMEOUT)?;
    let part = body(stopped, Duration::ZERO)?;
    assert!(part.len() < replay.len() && replay.starts_with(&part));
    Ok(())
}
