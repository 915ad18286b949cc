//! Checks scripts against the API of Godot 4.4, the oldest that the addon supports, without having that engine.
//!
//! It finds names that only later engines have. A member that 4.4 has on another type is found where the script shows its
//! receiver's type: by a constructor, a declaration, or a property that always has one type.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use gdextension_api::{version_4_4, version_4_7};
use serde_json::Value;

/// The key under which an [`Api`] has classes, global constants and global functions.
const GLOBAL: &str = "@";
const NEWER_ANNOTATIONS: [&str; 1] = ["abstract"];

#[derive(Default)]
struct Api {
    /// Each type's own members, and its base.
    types: HashMap<String, (HashSet<String>, String)>,
    names: HashSet<String>,
    /// By a property's name: its type, or `None` if that differs between classes.
    property_types: HashMap<String, Option<String>>,
}

struct Checker {
    oldest: Api,
    newest: Api,
    /// What the checked scripts declare themselves.
    own_names: HashSet<String>,
}

pub fn check(scripts: &[PathBuf]) -> Result<()> {
    let sources = scripts.iter().map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let checker = Checker::new(&sources)?;
    let describe = |(path, source): (&PathBuf, &String)| {
        Vec::from_iter(checker.newer_names(source).iter().map(|name| format!("{}: {name}", path.display())))
    };
    // A logger is loaded only where the engine has that class.
    let checked = scripts.iter().zip(&sources).filter(|(_, source)| !source.starts_with("extends Logger"));
    let faults: Vec<String> = checked.flat_map(describe).collect();
    ensure!(faults.is_empty(), "Godot 4.4 lacks what these scripts use:\n{}", faults.join("\n"));
    Ok(())
}

impl Api {
    fn read(json: &str) -> Result<Self> {
        let (root, mut api): (Value, _) = (serde_json::from_str(json)?, Self::default());
        let text = |item: &Value, key: &str| item[key].as_str().unwrap_or_default().to_owned();
        let names = |items: Vec<&Value>| HashSet::from_iter(items.into_iter().map(|item| text(item, "name")));
        let classes = listed(&root, &["classes", "builtin_classes"]);
        for class in &classes {
            for property in listed(class, &["properties", "members"]) {
                let (name, kind) = (text(property, "name"), Some(text(property, "type")));
                api.property_types
                    .entry(name)
                    .and_modify(|known| _ = known.take_if(|it| Some(&*it) != kind.as_ref()))
                    .or_insert(kind);
            }
            let mut members =
                listed(class, &["methods", "properties", "members", "signals", "constants", "enums"]);
            members.extend(listed(class, &["enums"]).into_iter().flat_map(|it| listed(it, &["values"])));
            api.types.insert(text(class, "name"), (names(members), text(class, "inherits")));
        }
        let constants = listed(&root, &["global_enums"]).into_iter().flat_map(|it| listed(it, &["values"]));
        let globals = classes.into_iter().chain(constants).chain(listed(&root, &["utility_functions"]));
        api.types.insert(GLOBAL.to_owned(), (names(globals.collect()), String::new()));
        api.names = api.types.values().flat_map(|(members, _)| members).cloned().collect();
        Ok(api)
    }

    fn has(&self, kind: &str, member: &str) -> bool {
        self.types.get(kind).is_some_and(|(members, base)| members.contains(member) || self.has(base, member))
    }
}

fn listed<'a>(holder: &'a Value, keys: &[&str]) -> Vec<&'a Value> {
    keys.iter().filter_map(|key| holder[key].as_array()).flatten().collect()
}

impl Checker {
    fn new(sources: &[String]) -> Result<Self> {
        let mut own_names = HashSet::new();
        for tokens in sources.iter().map(|source| tokens_of(source)) {
            let declares =
                |pair: &&[&str]| ["func", "const", "signal", "class", "class_name"].contains(&pair[0]);
            own_names.extend(tokens.windows(2).filter(declares).map(|pair| pair[1].to_owned()));
        }
        let (oldest, newest) =
            (version_4_4::load_extension_api_json(), version_4_7::load_extension_api_json());
        Ok(Self { oldest: Api::read(&oldest)?, newest: Api::read(&newest)?, own_names })
    }

    fn newer_names(&self, source: &str) -> Vec<String> {
        let tokens = tokens_of(source);
        let is_newer = |at: &usize| {
            let (name, before) = (tokens[*at], tokens[at - 1]);
            match self.type_before(&tokens, at - 1).filter(|_| before == ".") {
                _ if before == "@" => NEWER_ANNOTATIONS.contains(&name),
                Some(kind) if self.newest.has(kind, name) => !self.oldest.has(kind, name),
                // Any other plain word may be a variable, or a Dictionary's key.
                _ if tokens.get(at + 1) != Some(&"(") && !name.starts_with(char::is_uppercase) => false,
                _ => {
                    self.newest.names.contains(name)
                        && !self.oldest.names.contains(name)
                        && !self.own_names.contains(name)
                }
            }
        };
        (1..tokens.len()).filter(is_newer).map(|at| tokens[at].to_owned()).collect()
    }

    /// The engine's type of the expression that ends before this index, if the script shows it.
    fn type_before<'a>(&'a self, tokens: &[&'a str], end: usize) -> Option<&'a str> {
        let mut at = end.checked_sub(1).filter(|_| tokens[end] == ".")?;
        let mut depth = 0;
        while depth > 0 || tokens[at] == ")" {
            depth += i32::from(tokens[at] == ")") - i32::from(tokens[at] == "(");
            at = at.checked_sub(1)?;
        }
        let (name, is_type) = (tokens[at], |word: &&str| self.newest.types.contains_key(*word));
        let declared = tokens.windows(4).find_map(|words| match *words {
            [own, ":", "=", kind] | [own, ":" | "=", kind, _] if own == name => Some(kind).filter(is_type),
            _ => None,
        });
        let of_property = || self.newest.property_types.get(name)?.as_deref();
        Some(name).filter(is_type).or(declared.or_else(of_property).filter(|_| at + 1 == end))
    }
}

/// Words and single signs, without comments and strings.
fn tokens_of(mut source: &str) -> Vec<&str> {
    let (mut tokens, is_in_word) = (Vec::new(), |sign: char| sign.is_alphanumeric() || sign == '_');
    while let Some(first) = source.chars().next() {
        let len = match ["\"\"\"", "\"", "'"].into_iter().find(|quote| source.starts_with(quote)) {
            Some(quote) => string_len(source, quote),
            None if first == '#' => source.find('\n').unwrap_or(source.len()),
            None if is_in_word(first) => source.find(|sign| !is_in_word(sign)).unwrap_or(source.len()),
            None => first.len_utf8(),
        };
        tokens.extend(Some(&source[..len]).filter(|_| !first.is_whitespace() && !"#\"'".contains(first)));
        source = &source[len..];
    }
    tokens
}

fn string_len(source: &str, quote: &str) -> usize {
    let (bytes, mut at) = (source.as_bytes(), quote.len());
    while at < bytes.len() && !bytes[at..].starts_with(quote.as_bytes()) {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    (at + quote.len()).min(source.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_newer_names_and_passes_the_same_names_on_older_types() {
        let checker = Checker::new(&[]).unwrap();
        for (source, expected) in [
            ("x = Basis(turn(1)).scaled_local(v)", &["scaled_local"][..]),
            ("x = Transform3D(a, b).scaled_local(v)", &[]),
            ("var b: Basis\nb.scaled_local(v)\nnode.global_basis.scaled_local(v)", &["scaled_local"; 2]),
            ("var bytes := PackedByteArray()\nbytes.erase(1)\nlist.erase(1)", &["erase"]),
            ("x = FoldableContainer.new(); y.duplicate_deep()", &["FoldableContainer", "duplicate_deep"]),
            ("@abstract class A: pass", &["abstract"]),
            ("x = '\\' Logger' # Logger\ny = \"\"\"\n\" Logger \"\"\"", &[]),
        ] {
            assert_eq!(checker.newer_names(source), expected, "{source}");
        }
    }
}
