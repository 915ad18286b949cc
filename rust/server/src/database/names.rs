//! The names on the boards. Whoever comes first gets a name, and anyone later with one that looks like it gets a tag.

use deltaplan_link::player::is_guest;
use deltaplan_protocol::{NAME_MAX_LEN, cut};
use deltaplan_zone::user_input;
use sha2::{Digest, Sha256};
use unicode_security::skeleton;

use super::statement::Statement;

const HAS_PLAYED: &str = "EXISTS (SELECT 1 FROM deltaplan_placings WHERE player_id = $1)";

#[derive(Clone, Copy)]
pub enum Source {
    Result,
    Search,
}

/// Gives the player that name, or the nearest that is free. Their last one becomes free. A guest's search claims none
/// until they have played, or a script could take all names.
pub fn claim(player_id: &str, typed: &str, source: Source) -> [Statement; 2] {
    let may_claim = match source {
        Source::Search if is_guest(player_id) => HAS_PLAYED,
        _ => "1 = 1",
    };
    let insert = format!(
        "INSERT INTO deltaplan_names (player_id, source, name, name_key)
         SELECT * FROM (VALUES ($1, $2, $3, $4), ($1, $2, $5, $6), ($1, $2, $7, $8)) AS choices WHERE {may_claim} ON CONFLICT DO NOTHING"
    );
    let release = "DELETE FROM deltaplan_names WHERE player_id = $1 AND (source < $2 OR source = $2 AND name NOT IN ($3, $5, $7))";
    [release.to_owned(), insert].map(|sql| with_choices(sql, player_id, typed, source))
}

/// Selects the player's name, or else the one that they would get, and whether they have played.
pub fn select(player_id: &str, typed: &str) -> Statement {
    let is_free = |key: &str| format!("NOT EXISTS (SELECT 1 FROM deltaplan_names WHERE name_key = {key})");
    let sql = format!(
        "SELECT COALESCE((SELECT name FROM deltaplan_names WHERE player_id = $1), CASE WHEN {} THEN $3 WHEN {} THEN $5 ELSE $7 END),
                CAST(CASE WHEN {HAS_PLAYED} THEN 1 ELSE 0 END AS BIGINT)",
        is_free("$4"), is_free("$6")
    );
    with_choices(sql, player_id, typed, Source::Search)
}

/// Binds the player, the source, and three names with their keys.
fn with_choices(sql: String, player_id: &str, typed: &str, source: Source) -> Statement {
    let plain = user_input::phrase(&typed.replace(char::is_control, " "));
    let name = if plain.is_empty() { "Player" } else { &plain };
    let tag = hex::encode(Sha256::digest(player_id));
    let tagged =
        |digits: usize| format!("{}#{}", cut(name, NAME_MAX_LEN - 1 - digits).trim_end(), &tag[..digits]);
    let choices = [cut(name, NAME_MAX_LEN).trim_end().to_owned(), tagged(4), tagged(10)];
    let statement = Statement::new(sql).bind(player_id).bind(source as i64);
    choices.iter().fold(statement, |statement, name| statement.bind(name.as_str()).bind(key_of(name)))
}

/// Letters may be mistaken for each other in either case, so it takes the skeleton of Unicode's UTS 39 in both.
fn key_of(name: &str) -> String {
    let upper = skeleton(name).collect::<String>().to_uppercase();
    let key: String = skeleton(&skeleton(&upper).collect::<String>().to_lowercase()).collect();
    let letters = key.replace(|letter: char| !letter.is_alphanumeric(), "");
    if letters.is_empty() { key.replace(' ', "") } else { letters }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_look_alike_have_one_key() {
        for posing in ["alice", "AIice", "Аliсе", "A1ice", "Ali ce", "Alice.", "Alíce", "𝐀lice"] {
            assert_eq!(key_of(posing), key_of("Alice"), "{posing}");
        }
        assert_eq!(key_of("Torn"), key_of("TOM"));
        for other in ["Alicia", "Alice2", "Алиса", "★"] {
            assert_ne!(key_of(other), key_of("Alice"), "{other}");
        }
        assert_ne!(key_of("★"), key_of("☺"));
    }
}
