//! The files from which a restarted game gets its seat's token.

use std::fs;

use deltaplan_testkit::scratch;
use deltaplan_transport::saved_seat::SavedSeat;

/// As the first addon with saved seats wrote it. Every later one must open it.
const FORMAT_1: &str = include_str!("seat-format-1.json");

#[test]
fn a_seat_is_found_only_under_its_code_and_name_and_only_while_nobody_holds_it() {
    let folder = scratch().unwrap();
    let find = |code, name| SavedSeat::find(folder.path(), code, name);
    let held = SavedSeat::save(folder.path(), "4721", "Ann", "first").unwrap();
    assert!(find("4721", "Ann").is_none());
    drop(held);
    assert!(find("4722", "Ann").is_none() && find("4721", "Bob").is_none());
    let found = find("4721", "Ann").unwrap();
    assert!(found.token() == "first" && find("4721", "Ann").is_none());
    found.discard();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn format_1_opens_and_a_damaged_or_newer_file_is_passed_over_and_kept() {
    let folder = scratch().unwrap();
    fs::write(folder.path().join("newer.json"), FORMAT_1.replace(r#""format":1"#, r#""format":2"#)).unwrap();
    fs::write(folder.path().join("damaged.json"), &FORMAT_1[..20]).unwrap();
    assert!(SavedSeat::find(folder.path(), "4721", "Коля").is_none());
    fs::write(folder.path().join("whole.json"), FORMAT_1).unwrap();
    let found = SavedSeat::find(folder.path(), "4721", "Коля").unwrap();
    assert_eq!(found.token(), "5be0c1d2a39f4e7788c6b1a04d2f9e13");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}

#[test]
fn crashes_leave_32_files_beside_those_that_games_hold() {
    let folder = scratch().unwrap();
    let save = |name| SavedSeat::save(folder.path(), "4721", name, "token").unwrap();
    let held = save("Held");
    for file in fs::read_dir(folder.path()).unwrap() {
        fs::File::open(file.unwrap().path()).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    (0..40).for_each(|_| drop(save("Crashed")));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 33);
    drop(held);
    assert!(SavedSeat::find(folder.path(), "4721", "Held").is_some());
}
