//! Replay files.

use deltaplan_matches::value::Value;
use deltaplan_matches::{
    Library, Lineup, Playback, ReplayError, Rulebook, Seed, Simulation, Step, Verified, replay_of,
    verify_replay,
};
use deltaplan_protocol::matches::Presence;

use super::bank::{bank, int, ints, list};
use super::runners::{floats, runners};

/// Never write these anew: they stand for the files that players have stored. The second begins with a snapshot.
const FORMAT_1: &[u8] = include_bytes!("format-1.replay");
const FORMAT_2: &[u8] = include_bytes!("format-2.replay");
/// It has inputs, a past, draws, a computer player and a latecomer.
const FORMAT_3: &[u8] = include_bytes!("format-3.replay");

fn play() -> Simulation {
    let command = |slot, name: &str, numbers: &[i64]| Step::Command {
        slot,
        name: name.to_owned(),
        arguments: ints(numbers.to_vec()),
    };
    let steps = vec![
        command(0, "lend", &[200]),
        command(1, "buy", &[30]),
        command(0, "buy", &[80]),
        Step::Presence { slot: 1, presence: Presence::Away },
        Step::Ticks(250),
        command(0, "claim", &[4]),
        command(0, "end", &[]),
    ];
    simulate(steps)
}

fn simulate(steps: Vec<Step>) -> Simulation {
    let lineup = Lineup { book: &bank(&[], 100), options: &Value::dictionary([]), slots: 2, computers: 0 };
    Simulation::run(lineup, Seed::from_number(1), steps).unwrap()
}

fn library_of(book: Rulebook) -> Library {
    let mut library = Library::default();
    library.add(book).unwrap();
    library
}

fn verify(book: Rulebook, file: &[u8]) -> Result<Verified, ReplayError> {
    verify_replay(&library_of(book), file)
}

#[test]
fn playback_shows_what_the_match_showed_also_across_snapshots() {
    let run = |ticks| {
        let lend = Step::Command { slot: 0, name: "lend".to_owned(), arguments: ints([200]) };
        let pad = || Step::Command { slot: 0, name: "pad".to_owned(), arguments: ints([500]) };
        let rounds = (0..ticks / 5).flat_map(|_| [Step::Ticks(5), pad()]);
        let steps = [lend].into_iter().chain(rounds).chain([Step::Ticks(ticks % 5)]).collect();
        simulate(steps)
    };
    let mut playback = Playback::open(&library_of(bank(&[], 100)), &run(300).replay).unwrap();
    for tick in [300, 0, 199, 200, 64, 65, 131, 7] {
        playback.seek(tick);
        assert_eq!(playback.view(1).as_ref(), Some(&run(tick).views[1]), "at the tick {tick}");
    }
}

#[test]
fn a_changed_journal_with_a_sound_checksum_is_refused_or_shown() {
    let samples =
        [(FORMAT_1, bank(&[], 100), 5), (FORMAT_2, bank(&[], 100), 23), (FORMAT_3, runners(&[]), 3)];
    for (file, book, step) in samples {
        let (library, journal) = (library_of(book), &file[12..file.len() - 8]);
        let shown = (0..journal.len()).step_by(step).filter_map(|at| {
            let mut changed = journal.to_vec();
            changed[at] ^= 3;
            let mut playback = Playback::open(&library, &replay_of(&changed)).ok()?;
            [u64::MAX, 100].into_iter().for_each(|tick| playback.seek(tick));
            playback.view(-1)
        });
        assert!((1..journal.len() / step).contains(&shown.count()));
    }
}

#[test]
fn a_stored_replay_of_format_1_plays_to_the_same_end() {
    let (stored, played) = (verify(bank(&[], 100), FORMAT_1).unwrap(), play());
    assert_eq!(
        (stored.tick, int(&stored.state, "purse"), list(&stored.result, "places")),
        (250, 75, vec![1, 2])
    );
    assert_eq!((stored.state, Some(stored.result), played.faults), (played.state, played.result, vec![]));
}

#[test]
fn a_stored_replay_of_format_2_plays_to_its_end() {
    let stored = verify(bank(&[], 100), FORMAT_2).unwrap();
    assert_eq!((list(&stored.state, "tags"), list(&stored.result, "places")), (vec![1, 1], vec![2, 2, 2, 1]));
    assert_eq!(stored.result.get("hash").and_then(Value::as_text), Some(&*stored.hash));
}

#[test]
fn a_stored_replay_of_format_3_plays_to_its_end() {
    let stored = verify(runners(&[]), FORMAT_3).unwrap();
    assert_eq!(
        (list(&stored.state, "jumps"), floats(&stored.state, "places")),
        (vec![0, 30, 0, 0], vec![0.0, 77.0, -178.0, 0.0])
    );
    assert_eq!(stored.result.get("hash").and_then(Value::as_text), Some(&*stored.hash));
}

#[test]
fn a_damaged_or_newer_replay_says_so() {
    let file = play().replay;
    let error = |file: &[u8]| verify(bank(&[], 100), file).unwrap_err();
    for at in (0..file.len()).step_by(7).filter(|at| !(8..12).contains(at)) {
        let mut changed = file.clone();
        changed[at] ^= 1;
        assert_eq!([error(&changed).code(), error(&file[..at]).code()], ["BAD_REPLAY"; 2]);
    }
    let newer = error(&[&file[..8], &[4], &file[9..]].concat());
    assert_eq!(
        newer.to_string(),
        "the replay has format 4, and this version of the addon reads up to format 3: update it"
    );
    assert_eq!(verify(bank(&[("version", 2)], 100), &file).unwrap_err().code(), "RULES_MISMATCH");
}

#[test]
fn changed_rules_are_caught_with_the_tick_and_the_path() {
    let error = verify(bank(&[], 101), &play().replay).unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"tick 0 differs at state["purse"]: the match had 100, and playing again gives 101"#
    );
}
