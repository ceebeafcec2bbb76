//! Makes sure that a compile takes each SDK's headers from the install whose library is linked.

use std::path::{Path, PathBuf};

use crate::{Error, Machine, Result, Sdk};

/// A folder that the compiler searches, and what put it there.
struct Entry {
    folder: PathBuf,
    origin: String,
    /// Where its flag is among the arguments.
    position: Option<usize>,
}

/// A header of an SDK, and the folder that would supply another file in its place.
struct Clash<'a> {
    sdk: &'a Sdk,
    name: &'a str,
    file: &'a Path,
    rival: Entry,
}

/// Moves an SDK's folders among a compiler's `args` before any that holds another copy of one of its headers. Relative
/// folders are the crate's own, and start at `crate_root`.
///
/// # Errors
/// If no order serves, or the other copy is the crate's own.
pub fn settle_include_path(machine: &Machine, sdks: &[&Sdk], args: &mut Vec<String>, crate_root: &Path) -> Result<()> {
    // Each move mends one SDK for good, unless two are in each other's way.
    let mut moves_left = sdks.len() * sdks.len() + 1;
    while let Some(clash) = first_clash(machine, sdks, args, crate_root) {
        let folders = clash.sdk.compile_include_dirs();
        let is_movable = folders.iter().any(|folder| clash.file.starts_with(folder));
        let is_crates = clash.rival.folder.starts_with(crate_root) && clash.rival.origin == "-I";
        let is_an_sdks = sdks.iter().any(|sdk| sdk.include_dirs.contains(&clash.rival.folder));
        if !is_movable || (is_crates && !is_an_sdks) || moves_left == 0 {
            return Err(refusal(machine, &clash));
        }
        moves_left -= 1;
        move_before(args, &folders, clash.rival.position);
    }
    Ok(())
}

fn first_clash<'a>(machine: &Machine, sdks: &[&'a Sdk], args: &[String], crate_root: &Path) -> Option<Clash<'a>> {
    for sdk in sdks.iter().filter(|sdk| !sdk.is_interchangeable) {
        for (name, file) in &sdk.headers {
            for entry in search_order(machine, sdk, args, crate_root) {
                let other = entry.folder.join(name);
                if !machine.is_file(&other) {
                    continue;
                }
                if machine.is_same_content(&other, file) {
                    break;
                }
                // A wrapper goes on to the next copy.
                if !machine.read_start(&other).contains("include_next") {
                    return Some(Clash { sdk, name, file, rival: entry });
                }
            }
        }
    }
    None
}

/// The folder that the flag at `position` names with one of `options`, and how many words it takes.
fn folder_at<'a>(args: &'a [String], position: usize, options: &[&str]) -> Option<(&'a str, usize)> {
    let joined = options.iter().find_map(|option| args[position].strip_prefix(option))?;
    if joined.is_empty() { Some((args.get(position + 1)?, 2)) } else { Some((joined, 1)) }
}

const PLAIN: [&str; 2] = ["-I", "/I"];
const SYSTEM: [&str; 3] = ["-isystem", "-imsvc", "-external:I"];

/// The folders in the order in which they are searched for `<name>`, as far as the last that may come before `sdk`'s.
fn search_order(machine: &Machine, sdk: &Sdk, args: &[String], crate_root: &Path) -> Vec<Entry> {
    let from_flags = |options: &[&str]| {
        let mut entries = Vec::new();
        for position in 0..args.len() {
            let Some((folder, _)) = folder_at(args, position, options) else { continue };
            let folder = if Path::new(folder).has_root() { machine.path(folder) } else { crate_root.join(folder) };
            let given = ["CPPFLAGS", "CFLAGS", "CXXFLAGS"].into_iter().find(|variable| {
                let flags = machine.flags_in(variable);
                flags.iter().any(|flag| flag.ends_with(&*folder.to_string_lossy()) || *flag == args[position])
            });
            entries.push(Entry { folder, origin: given.unwrap_or(options[0]).to_owned(), position: Some(position) });
        }
        entries
    };
    let from_variable = |name: &str| {
        let folders = machine.split_paths(&machine.env(name).unwrap_or_default());
        folders.into_iter().map(|folder| Entry { folder, origin: name.to_owned(), position: None }).collect::<Vec<_>>()
    };
    let (mut order, mut system) = (from_flags(&PLAIN), from_flags(&SYSTEM));
    order.extend(from_variable("CPATH"));
    for name in ["C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"] {
        system.extend(from_variable(name));
    }
    if sdk.system_include_dirs.contains(&machine.path("/usr/include")) && !machine.is_cross() {
        for folder in ["/usr/local/include", "/usr/include"] {
            system.push(Entry { folder: machine.path(folder), origin: "the compiler".to_owned(), position: None });
        }
    }
    // gcc and clang ignore `-I` for a system folder.
    order.retain(|entry| system.iter().all(|other| other.folder != entry.folder));
    order.extend(system);
    order
}

/// Names `folders` with `-I` just before the argument at `position`, or else last, and nowhere else.
fn move_before(args: &mut Vec<String>, folders: &[PathBuf], position: Option<usize>) {
    let flags: Vec<String> = folders.iter().map(|folder| format!("-I{}", folder.display())).collect();
    let (mut moved, mut index) = (Vec::new(), 0);
    while index < args.len() {
        if position == Some(index) {
            moved.extend_from_slice(&flags);
        }
        match folder_at(args, index, &PLAIN).or_else(|| folder_at(args, index, &SYSTEM)) {
            Some((folder, words)) if folders.iter().any(|own| own == Path::new(folder)) => index += words,
            _ => {
                moved.push(args[index].clone());
                index += 1;
            }
        }
    }
    if position.is_none() {
        moved.extend(flags);
    }
    *args = moved;
}

fn refusal(machine: &Machine, clash: &Clash) -> Error {
    let Clash { sdk, name, file, rival } = clash;
    let headline = format!("`{name}` would come from another install than the {} that is linked", sdk.label());
    let linked = format!("its own: {} ({})", file.display(), sdk.origin);
    let compiled = format!("found first: {} ({})", rival.folder.join(name).display(), rival.origin);
    let variable = format!("KERNWRIGHT_{}_ROOT", crate::search::shouted(&sdk.name));
    Error::new(headline)
        .detail(machine.shown(&format!("{linked}\n{compiled}")))
        .help(format!("take that folder off the include path, or name the install that it belongs to in {variable}"))
}
