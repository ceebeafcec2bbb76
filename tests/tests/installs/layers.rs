//! No crate's top modules import each other in a circle, and the build dependency keeps its layers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use kernwright_tests::{Project, files_in, repository};
use proc_macro2::{TokenStream, TokenTree};

/// The layers of `build-support`. Each imports only those before it. Other modules are held only to having no circle.
const LAYERS: [&str; 6] = ["manifest", "model", "abi", "generate", "plan", "execute"];

/// For each top module, the others that it names.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn tokens(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn read(file: &Path) -> Vec<TokenTree> {
    tokens(fs::read_to_string(file).unwrap().parse().unwrap())
}

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    token.is_some_and(|token| !matches!(token, TokenTree::Group(_)) && token.to_string() == text)
}

fn identifiers(tokens_in: &[TokenTree]) -> Vec<String> {
    let each = tokens_in.iter().flat_map(|token| match token {
        TokenTree::Ident(name) => vec![name.to_string()],
        TokenTree::Group(group) => identifiers(&tokens(group.stream())),
        _ => Vec::new(),
    });
    each.collect()
}

/// The first name of each path that starts at the crate's root, in code that is `depth` modules below it.
fn names_from_root(code: &[TokenTree], depth: usize, names: &mut BTreeSet<String>) {
    for (at, token) in code.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_module = at >= 2 && is(code.get(at - 2), "mod");
            // A unit test may use the whole crate.
            if !(is_module && is(code.get(at - 1), "tests")) {
                names_from_root(&tokens(group.stream()), depth + usize::from(is_module), names);
            }
        }
        let step =
            |count: usize, word: &str| is(code.get(at + 3 * count), word) && is(code.get(at + 3 * count + 1), ":");
        let steps = if step(0, "crate") {
            1
        } else if (0..depth).all(|count| step(count, "super")) {
            depth
        } else {
            continue;
        };
        match code.get(at + 3 * steps) {
            Some(TokenTree::Group(list)) => {
                let list = tokens(list.stream());
                let paths = list.split(|token| is(Some(token), ","));
                names.extend(paths.filter_map(|path| Some(path.first()?.to_string())));
            }
            name => names.extend(name.map(ToString::to_string)),
        }
    }
}

/// Each Rust file below `folder`, with the number of modules between it and the crate's root.
fn sources(folder: &Path, depth: usize) -> Vec<(PathBuf, usize)> {
    let mut found = Vec::new();
    for path in files_in(folder, "") {
        if path.is_dir() {
            found.extend(sources(&path, depth + 1));
        } else if path.extension().is_some_and(|end| end == "rs") && !path.ends_with("tests.rs") {
            let depth = if path.ends_with("mod.rs") { depth } else { depth + 1 };
            found.push((path, depth));
        }
    }
    found
}

fn imports(src: &Path) -> Imports {
    let mut named: Imports = BTreeMap::new();
    for (file, depth) in sources(src, 0) {
        let top = Path::new(file.strip_prefix(src).unwrap().iter().next().unwrap()).file_stem().unwrap();
        if top != "lib" && top != "main" {
            names_from_root(&read(&file), depth, named.entry(top.to_str().unwrap().to_owned()).or_default());
        }
    }
    // A name that the root imports stands for the module that it comes from.
    let mut homes: BTreeMap<String, String> = named.keys().map(|top| (top.clone(), top.clone())).collect();
    let root = read(&src.join(if src.join("lib.rs").exists() { "lib.rs" } else { "main.rs" }));
    for item in root.split(|token| is(Some(token), ";")) {
        let Some(start) = item.iter().position(|token| is(Some(token), "use")) else { continue };
        let mut path = identifiers(&item[start + 1..]).into_iter().skip_while(|name| name == "crate" || name == "self");
        if let Some(top) = path.next().filter(|top| named.contains_key(top)) {
            homes.extend(path.filter(|name| !named.contains_key(name)).map(|name| (name, top.clone())));
        }
    }
    for (top, names) in &mut named {
        *names = names.iter().filter_map(|name| homes.get(name)).filter(|home| *home != top).cloned().collect();
    }
    named
}

/// What is left after taking away, again and again, each module that imports none of the rest or that none imports.
fn circles(mut imports: Imports) -> Imports {
    loop {
        let before = imports.clone();
        imports.values_mut().for_each(|names| names.retain(|name| before.contains_key(name)));
        imports.retain(|top, names| !names.is_empty() && before.values().any(|names| names.contains(top)));
        if imports == before {
            return imports;
        }
    }
}

#[test]
fn no_crate_has_a_circle_among_its_top_modules() {
    let mut found = BTreeMap::new();
    for name in ["build-support", "kernels-c", "platforms", "probes", "runtime", "tests", "xtask"] {
        found.insert(name, circles(imports(&repository().join(name).join("src"))));
    }
    found.retain(|_, circle| !circle.is_empty());
    assert!(found.is_empty(), "these modules import each other: {found:#?}");
}

#[test]
fn the_build_dependency_keeps_its_layers() {
    let imports = imports(&repository().join("build-support/src"));
    for (index, layer) in LAYERS.into_iter().enumerate() {
        for later in &LAYERS[index + 1..] {
            assert!(!imports[layer].contains(*later), "{layer} imports {later}");
        }
    }
    assert_eq!(Vec::from_iter(&imports["execute"]), ["model"]);
}

#[test]
fn a_circle_is_seen_through_lists_parents_and_re_exports() {
    let project = Project::new(&[
        ("lib.rs", "mod a; mod b; mod c; mod d; pub use a::{One, Two as Other};"),
        ("a.rs", "use crate::{b::Thing, d};"),
        ("b/mod.rs", "mod inner;"),
        ("b/inner.rs", "fn f() { super::super::c::g(); }"),
        ("c.rs", "fn g() -> crate::Other {}"),
        ("d.rs", "// crate::a\nconst TEXT: &str = \"crate::a\"; mod tests { use crate::a; }"),
    ]);
    assert_eq!(Vec::from_iter(circles(imports(project.root())).keys()), ["a", "b", "c"]);
}
