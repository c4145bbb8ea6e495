//! Each stage looks only down. The order of the stages is that of the tables in `ARCHITECTURE.md`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use itertools::Itertools;
use syn::visit::{self, Visit};

/// The path of a module, or of an item, within its crate.
type ItemPath = Vec<String>;

/// What one module names, outside its tests.
#[derive(Default)]
struct Module {
    children: BTreeSet<String>,
    /// What each `use` brings in, under its last name.
    imports: BTreeMap<String, ItemPath>,
    paths: Vec<ItemPath>,
    /// The types that it gives inherent methods.
    extended: Vec<String>,
}

fn is_test(attributes: &[syn::Attribute]) -> bool {
    attributes
        .iter()
        .any(|own| own.path().is_ident("cfg") && own.parse_args::<syn::Ident>().is_ok_and(|own| own == "test"))
}

impl Module {
    fn import(&mut self, mut path: ItemPath, tree: &syn::UseTree) {
        let (item, name) = match tree {
            syn::UseTree::Path(own) => return self.import([path, vec![own.ident.to_string()]].concat(), &own.tree),
            syn::UseTree::Group(own) => return own.items.iter().for_each(|tree| self.import(path.clone(), tree)),
            syn::UseTree::Glob(_) => return self.paths.push(path),
            syn::UseTree::Name(own) => (&own.ident, None),
            syn::UseTree::Rename(own) => (&own.ident, Some(own.rename.to_string())),
        };
        path.extend((item != "self").then(|| item.to_string()));
        self.imports.insert(name.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        self.paths.push(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.content.is_none() && !is_test(&item.attrs) {
            self.children.insert(item.ident.to_string());
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(Vec::new(), &item.tree);
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if let (None, syn::Type::Path(own)) = (&item.trait_, &*item.self_ty) {
            self.extended.push(own.path.segments[0].ident.to_string());
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths
            .extend((path.segments.len() > 1).then(|| path.segments.iter().map(|own| own.ident.to_string()).collect()));
        visit::visit_path(self, path);
    }
}

struct Crate(BTreeMap<ItemPath, Module>);

impl Crate {
    fn parse(text_of: impl Fn(&[String]) -> String) -> Self {
        let (mut modules, mut pending) = (BTreeMap::new(), vec![ItemPath::new()]);
        while let Some(path) = pending.pop() {
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&text_of(&path)).unwrap());
            pending.extend(module.children.iter().map(|child| [&path[..], std::slice::from_ref(child)].concat()));
            modules.insert(path, module);
        }
        Self(modules)
    }

    fn read(folder: &Path) -> Self {
        Self::parse(|path| {
            let stem = folder.join("src").join(path.join("/"));
            let files = [stem.join("lib.rs"), stem.join("mod.rs"), stem.with_extension("rs")];
            files.iter().find_map(|file| fs::read_to_string(file).ok()).unwrap()
        })
    }

    /// The module that defines what a path names, through all re-exports. `None` if it is in another crate.
    fn home(&self, from: &[String], path: &[String]) -> Option<ItemPath> {
        let is_local =
            |name: &String| ["crate", "self", "super"].contains(&&**name) || self.0[from].children.contains(name);
        let is_imported = |name: &String| self.0[from].imports.get(name).is_some_and(|own| own[0] != *name);
        (is_local(&path[0]) || is_imported(&path[0])).then_some(())?;
        let mut at = from.to_vec();
        for name in path {
            match &**name {
                "crate" => at.clear(),
                "self" => {}
                "super" => drop(at.pop()),
                _ if self.0[&at].children.contains(name) => at.push(name.clone()),
                _ if let Some(import) = self.0[&at].imports.get(name) => at = self.home(&at, import)?,
                _ => break,
            }
        }
        Some(at)
    }

    /// For each folder, which of its modules use which. A module may use its parents and its children.
    fn uses(&self) -> BTreeMap<ItemPath, BTreeSet<(String, String)>> {
        let mut uses: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (user, module) in &self.0 {
            for used in module.paths.iter().filter_map(|path| self.home(user, path)) {
                if let Some(depth) = user.iter().zip(&used).position(|(left, right)| left != right) {
                    uses.entry(user[..depth].to_vec()).or_default().insert((user[depth].clone(), used[depth].clone()));
                }
            }
        }
        uses
    }

    /// The uses that are part of a circle.
    fn circles(&self) -> Vec<String> {
        let of_folder = |(folder, mut uses): (ItemPath, BTreeSet<(String, String)>)| {
            // What is used by nothing, or uses nothing, is in none.
            for _ in 0..uses.len() {
                let (users, used): (BTreeSet<_>, BTreeSet<_>) = uses.iter().cloned().unzip();
                uses.retain(|own| used.contains(&own.0) && users.contains(&own.1));
            }
            uses.into_iter().map(move |(user, used)| format!("{}/{user} uses {used}", folder.join("/")))
        };
        self.uses().into_iter().flat_map(of_folder).collect()
    }

    /// The uses of a later stage, and the stages that have no place in the order.
    fn upward(&self, order: &[&str]) -> Vec<String> {
        let place = |stage: &String| order.iter().position(|own| own == stage);
        let unplaced = self.0[&ItemPath::new()].children.iter().filter(|stage| place(stage).is_none());
        let uses = self.uses().remove(&ItemPath::new()).unwrap_or_default();
        let upward = uses.iter().filter(|(user, used)| place(user) < place(used));
        (unplaced.map(|stage| format!("{stage} is in no table")))
            .chain(upward.map(|(user, used)| format!("{user} uses {used}")))
            .collect()
    }

    /// The types that get methods in another stage than their own, which an earlier stage could call with no import.
    fn extended(&self) -> Vec<String> {
        let all = self.0.iter().flat_map(|(path, module)| module.extended.iter().map(move |name| (path, name)));
        let is_foreign = |&(path, name): &(&ItemPath, &String)| {
            self.home(path, std::slice::from_ref(name)).is_some_and(|home| home.first() != path.first())
        };
        all.filter(is_foreign).map(|(path, name)| format!("{} extends {name}", path.join("/"))).collect()
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn no_crate_has_a_circle_of_imports() {
    let folders = fs::read_dir(root()).unwrap().map(|entry| entry.unwrap().path());
    let crates = folders.filter(|folder| folder.join("src/lib.rs").exists()).collect_vec();
    assert!(crates.len() > 10);
    let circles =
        |folder| Crate::read(folder).circles().into_iter().map(move |own| format!("{}: {own}", folder.display()));
    assert_eq!(crates.iter().map(|own| own.as_path()).flat_map(circles).collect_vec(), [""; 0]);
}

#[test]
fn no_import_points_up() {
    let architecture = fs::read_to_string(root().join("ARCHITECTURE.md")).unwrap();
    for name in ["core", "solver", "runtime"] {
        let section =
            architecture.split("\n## ").find(|own| own.lines().next().unwrap().ends_with(&format!("`{name}`")));
        let rows =
            section.unwrap().lines().skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
        let order = rows.flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2)).collect_vec();
        assert_eq!(Crate::read(&root().join(name)).upward(&order), [""; 0], "in {name}");
    }
}

#[test]
fn the_compiler_gives_a_type_methods_only_in_its_own_stage() {
    assert_eq!(Crate::read(&root().join("core")).extended(), [""; 0]);
}

#[test]
fn faults_are_found_through_a_re_export() {
    let faulty = Crate::parse(|path| {
        let text = match path.first().map(String::as_str) {
            None => "mod low; mod high; pub use high::Late;",
            Some("low") => "pub struct Early; fn make() { crate::Late::default(); }",
            _ => "use crate::low::Early; pub struct Late; impl Early {}",
        };
        text.to_owned()
    });
    assert_eq!(faulty.upward(&["low", "high"]), ["low uses high"]);
    assert_eq!(faulty.circles(), ["/high uses low", "/low uses high"]);
    assert_eq!(faulty.extended(), ["high extends Early"]);
}
