//! Checks that imports point one way: no two modules import each other, even through others.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::Result;
use deltaplan_testkit::{root, scratch};
use syn::visit::{self, Visit};
use syn::{Item, UseTree};

/// A node's class calls functions that take the node as a `Gd`, because they run scripts that may call it
/// back. So the private children of these modules may name the class that their parent defines.
const NODE_CLASSES: [&str; 4] = ["NetClientNode", "NetZoneNode", "NetPilotsNode", "NetMatchNode"];

/// The names that lead from a crate's root to a module or an item.
type Route = Vec<String>;

/// What one file refers to.
#[derive(Default)]
struct References {
    /// Every path, as it is written.
    paths: Vec<Route>,
    /// The paths of `use`, by the name that they bring in.
    imports: BTreeMap<String, Route>,
}

impl References {
    fn add_use(&mut self, mut path: Route, tree: &UseTree) {
        match tree {
            UseTree::Path(step) => self.add_use([path, vec![step.ident.to_string()]].concat(), &step.tree),
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.add_use(path.clone(), tree)),
            UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { ident, .. }) => {
                path.push(ident.to_string());
                self.imports.insert(ident.to_string(), path.clone());
                self.paths.push(path);
            }
            UseTree::Glob(_) => self.paths.push(path),
        }
    }
}

impl Visit<'_> for References {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Route::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// The path in `pub(super)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    /// An inline module holds tests or generated code.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}
}

#[derive(Default)]
struct Crate(BTreeMap<Route, References>);

impl Crate {
    fn read(&mut self, module: Route, file: &Path) -> Result<()> {
        let (syntax, mut references) = (syn::parse_file(&fs::read_to_string(file)?)?, References::default());
        references.visit_file(&syntax);
        let is_folder = module.is_empty() || file.ends_with("mod.rs");
        let folder = if is_folder { file.with_file_name("") } else { file.with_extension("") };
        for item in &syntax.items {
            let Item::Mod(child) = item else { continue };
            let name = child.ident.to_string();
            let files = [folder.join(format!("{name}.rs")), folder.join(&name).join("mod.rs")];
            if let Some(file) = files.iter().find(|file| file.exists()) {
                self.read([module.clone(), vec![name]].concat(), file)?;
            }
        }
        self.0.insert(module, references);
        Ok(())
    }

    /// The module that defines what `path` names inside `module`, if that is in this crate.
    fn resolve(&self, mut module: Route, path: &[String]) -> Option<Route> {
        for (index, name) in path.iter().enumerate() {
            let child = [module.clone(), vec![name.clone()]].concat();
            match name.as_str() {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ if index == 0 => return None,
                // A parent that passes a name on must not hide where it comes from.
                _ => match self.0[&module].imports.get(name) {
                    Some(import) => return self.resolve(module, import),
                    None => break,
                },
            }
        }
        Some(module)
    }

    /// The modules that are part of a ring. A module stands for all that is inside it.
    fn rings(&self) -> BTreeSet<String> {
        let mut edges = BTreeSet::new();
        for (from, references) in &self.0 {
            let is_own_class = |path: &&Route| matches!(&path[..], [up, name] if up == "super" && NODE_CLASSES.contains(&name.as_str()));
            for to in references
                .paths
                .iter()
                .filter(|path| !is_own_class(path))
                .filter_map(|path| self.resolve(from.clone(), path))
            {
                // What a module defines itself stands beside its children.
                let [from, to] = [from.clone(), to].map(|route| [route, vec!["self".to_owned()]].concat());
                if let Some(fork) = from.iter().zip(&to).position(|(one, other)| one != other) {
                    edges.insert((from[..=fork].join("::"), to[..=fork].join("::")));
                }
            }
        }
        // An edge can't be in a ring if nothing leads to it or on from it.
        while let Some(loose) = edges.iter().find(|(from, to)| {
            edges.iter().all(|(_, other)| other != from) || edges.iter().all(|(other, _)| other != to)
        }) {
            edges.remove(&loose.clone());
        }
        edges.into_iter().map(|(from, to)| format!("{from} -> {to}")).collect()
    }
}

fn rings_in(top_file: &Path) -> Result<BTreeSet<String>> {
    let mut modules = Crate::default();
    modules.read(Route::new(), top_file)?;
    Ok(modules.rings())
}

#[test]
fn no_modules_import_each_other() -> Result<()> {
    let mut rings = BTreeMap::new();
    for folder in fs::read_dir(root().join("rust"))? {
        let folder = folder?.path();
        let tops =
            ["src/lib.rs", "src/main.rs", "src/bin/deltaplan-loadtest/main.rs"].map(|top| folder.join(top));
        for top in tops.into_iter().filter(|top| top.exists()) {
            rings.insert(top.strip_prefix(root())?.to_owned(), rings_in(&top)?);
        }
    }
    rings.retain(|_, rings| !rings.is_empty());
    assert!(rings.is_empty(), "{rings:#?}");
    Ok(())
}

#[test]
fn a_ring_is_found_through_a_parent_that_passes_a_name_on() -> Result<()> {
    let folder = scratch()?;
    for (file, code) in [
        ("lib.rs", "mod a; mod b; mod c; pub use a::A;"),
        ("a.rs", "pub struct A(crate::b::B);"),
        ("b.rs", "use super::{A, c}; pub struct B;"),
        ("c.rs", ""),
    ] {
        fs::write(folder.path().join(file), code)?;
    }
    assert_eq!(Vec::from_iter(rings_in(&folder.path().join("lib.rs"))?), ["a -> b", "b -> a"]);
    Ok(())
}
