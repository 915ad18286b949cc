//! Variables as they come out of a settings file. systemd leaves a comment in the value, and Docker the quotes too.

use std::ffi::OsString;
use std::path::Path;

const SECRETS: [&str; 4] =
    ["DELTAPLAN_ADMIN_SECRET", "DELTAPLAN_WORKER_SECRET", "DELTAPLAN_TICKET_KEY", "DELTAPLAN_TURN_SECRET"];

/// An empty variable counts as unset, as `NAME=` is meant. The name of a file that exists is taken as it stands.
pub fn read(name: &str) -> Option<OsString> {
    let value = std::env::var_os(name)?;
    let meant = value.to_str().filter(|text| !Path::new(text).is_file()).map(|text| meaning_of(text).into());
    Some(meant.unwrap_or(value)).filter(|value| !value.is_empty())
}

/// A secret is taken as it stands, because whoever else has it may have been given the same letters.
pub fn warn_of_leftovers_in_secrets() {
    for variable in SECRETS {
        if std::env::var(variable).is_ok_and(|text| meaning_of(&text) != text.trim()) {
            tracing::warn!(variable, "the secret has quotes or a comment, which count as part of it");
        }
    }
}

/// Without space and quotes around it, and without a comment after it.
fn meaning_of(text: &str) -> &str {
    let (mut quote, mut previous) = (None, ' ');
    let comment = text.find(|letter: char| {
        let begins_word = previous.is_whitespace() || previous == '=';
        let is_comment = letter == '#' && quote.is_none() && previous.is_whitespace();
        quote = match quote {
            None if begins_word && ['"', '\''].contains(&letter) => Some(letter),
            Some(open) if letter == open && previous != '\\' => None,
            _ => quote,
        };
        previous = letter;
        is_comment
    });
    // A value may begin with a #, as a shell would take it too.
    let text = text[..comment.filter(|at| *at > 0).unwrap_or(text.len())].trim();
    let unquoted = ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote));
    unquoted.unwrap_or(text).trim()
}

#[test]
fn quotes_comments_and_space_are_dropped_and_nothing_else() {
    for (typed, meant) in [
        ("1.0 \r", "1.0"),
        ("\"1.0\"", "1.0"),
        ("'a # b'  # the release", "a # b"),
        ("1.0\t# Ann's", "1.0"),
        ("Ann's league # new", "Ann's league"),
        ("  # unset", ""),
        ("#7", "#7"),
        ("postgres://ann:a#b'@db", "postgres://ann:a#b'@db"),
        (r"host=db password='a\' #b' # ours", r"host=db password='a\' #b'"),
    ] {
        assert_eq!(meaning_of(typed), meant);
    }
}
