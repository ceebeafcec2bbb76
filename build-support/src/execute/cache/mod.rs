//! Products, named by everything that went into them.
//!
//! A job's *key* covers its tool, flags and variables. Under the key lie [lists](inputs) of what its compiles read. A
//! product's name is a hash of the key, of such a list and of the present state of what it lists.

mod earlier;
mod inputs;
mod places;
mod stamps;
mod store;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use kernwright_probes::{Error, Machine, Result, fingerprint};

use super::lock;
use crate::model::Plan;
pub(super) use earlier::{Earlier, Edited};
use inputs::Inputs;
pub(super) use inputs::Search;
pub(super) use places::{Places, occurrences};
use stamps::Moment;
pub(super) use stamps::hash_bytes;
use store::{Kind, Room, SHARDS, Store};

/// The most that an `OUT_DIR` keeps of files that its last build did not use, for a switch back to another branch.
const SPARE_BYTES: u64 = 256 << 20;
const SPARE_FILES: usize = 64;
const SIZE_VARIABLE: &str = "KERNWRIGHT_OBJECT_CACHE_MIB";
const USUAL_MIB: u64 = 4096;
const LIST_ENDING: &str = ".inputs";
/// A precompiled header is large, and names its folder, so it stays in the `OUT_DIR` that made it.
pub(super) const PRECOMPILED: &str = "h.gch";

pub(super) struct Cache {
    pub places: Arc<Places>,
    /// In the order of a search. The first is this `OUT_DIR`'s own.
    stores: Vec<Store>,
    shared_bytes: u64,
    inputs: Mutex<Inputs>,
    /// The files of the own store that this build needs.
    in_use: Mutex<HashSet<PathBuf>>,
    /// The shards that have grown, in the own store and in the shared one.
    grown: Mutex<[String; 2]>,
    /// This build's own folder of unfinished files.
    scratch: PathBuf,
    scratch_count: AtomicUsize,
}

/// What the cache knows a compile by.
pub(super) struct Request<'a> {
    pub key: String,
    pub search: &'a Search,
    pub extension: &'a str,
}

/// A compile's result.
pub(super) struct Product {
    pub path: PathBuf,
    /// The list of its inputs.
    pub list: String,
}

pub(super) enum Lookup {
    Found { product: Product, origin: String },
    Missing { why: String },
}

/// What a compile depends on, beside its key.
#[derive(Default)]
pub(super) struct Dependencies {
    pub files: Vec<String>,
    /// The compiler's own headers.
    pub system_files: Vec<String>,
    /// What it looked for, and may not have read.
    pub names: Vec<String>,
    /// Why there may be more than these, so that the product must not be kept.
    pub doubt: Option<String>,
}

impl Cache {
    pub fn open(plan: &Plan, machine: &Machine) -> Result<Self> {
        let below = Path::new("cache").join(&plan.name);
        let folder = machine.out_dir().join(&below);
        // The compilers of a killed build may still be writing to theirs.
        let _ = fs::remove_dir_all(folder.join("scratch"));
        let scratch = folder.join(format!("scratch/{}", std::process::id()));
        fs::create_dir_all(&scratch).map_err(|cause| Error::io("write in", &folder, &cause))?;

        let places = Arc::new(Places::new(&plan.root, &machine.out_dir(), &plan.folders));
        // Without them this build only reads more.
        let stamps = fs::read_to_string(folder.join("stamps")).unwrap_or_default();
        let mut stores: Vec<Store> = vec![Store { folder, kind: Kind::Own }];
        for sibling in machine.other_out_dirs() {
            if sibling.join(&below).is_dir() {
                stores.push(Store { folder: sibling.join(&below), kind: Kind::Sibling });
            }
        }
        if let Some(folder) = machine.object_cache()? {
            stores.push(Store { folder, kind: Kind::Shared });
        }
        Ok(Self {
            inputs: Mutex::new(Inputs::new(Arc::clone(&places), &stamps)),
            places,
            stores,
            shared_bytes: shared_bytes(machine)?,
            in_use: Mutex::default(),
            grown: Mutex::default(),
            scratch,
            scratch_count: AtomicUsize::new(0),
        })
    }

    fn own(&self) -> &Store {
        &self.stores[0]
    }

    fn shared(&self) -> Option<&Store> {
        self.stores.last().filter(|store| store.kind == Kind::Shared)
    }

    /// Whether `path` is one of the cache's own files.
    pub fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.own().folder)
    }

    /// A new name for an unfinished file.
    pub fn scratch(&self, extension: &str) -> PathBuf {
        let count = self.scratch_count.fetch_add(1, Ordering::Relaxed);
        self.scratch.join(format!("{count}.{extension}"))
    }

    /// Files are taken to be as they are now, until the next round. What reads one that changes is not kept.
    pub fn start_round(&self) -> Result<()> {
        let file = self.scratch("tick");
        let start = Moment::next_tick(&file).map_err(|cause| Error::io("write", &file, &cause))?;
        lock(&self.inputs).start_round(start);
        Ok(())
    }

    /// It holds until the next round.
    pub fn search(&self, folders: &[String]) -> Search {
        let masked: Vec<String> = folders.iter().map(|folder| self.spell(folder)).collect();
        lock(&self.inputs).search(&masked)
    }

    /// One spelling of a path, for every place.
    fn spell(&self, path: &str) -> String {
        match path.trim_start_matches("./").trim_end_matches('/') {
            "" if path.starts_with('/') => "/".to_owned(),
            "" => ".".to_owned(),
            plain => self.places.mask(plain),
        }
    }

    fn write_own(&self, key: &str, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.own().path(key, name);
        self.own().write(key, name, bytes).map_err(|cause| Error::io("write", &path, &cause))?;
        lock(&self.in_use).insert(path.clone());
        lock(&self.grown)[0] = SHARDS.to_owned();
        Ok(path)
    }

    /// A file that holds `text`, and is named after it.
    pub fn keep(&self, text: &str, extension: &str) -> Result<PathBuf> {
        let hash = hash_bytes(text.as_bytes());
        let name = format!("{hash}.{extension}");
        if self.own().read(&hash, &name).is_none() {
            return self.write_own(&hash, &name, text.as_bytes());
        }
        let path = self.own().path(&hash, &name);
        lock(&self.in_use).insert(path.clone());
        Ok(path)
    }

    /// The start of the product's name, as it would be without the edits `undone`. `None` if an input is gone.
    fn result(&self, request: &Request, list_name: &str, list: &str, undone: &[Edited]) -> Option<String> {
        let state = lock(&self.inputs).state(list, request.search, undone)?;
        Some(fingerprint(&[&request.key, list_name, &state]))
    }

    pub fn find(&self, request: &Request) -> Result<Lookup> {
        let key = &request.key;
        let mut why = "this command has not compiled it before".to_owned();
        let stores = if request.extension == PRECOMPILED { &self.stores[..1] } else { &self.stores };
        for store in stores {
            let names = store.names(key);
            for list_name in names.iter().filter(|name| name.ends_with(LIST_ENDING)) {
                let Some(list) = store.read_text(key, list_name) else { continue };
                if let Some(result) = self.result(request, list_name, &list, &[]) {
                    for name in names.iter().filter(|name| name.starts_with(&result)) {
                        if let Some(path) = self.fetch(store, request, name, list_name, &list)? {
                            return Ok(Lookup::Found { product: Product { path, list }, origin: origin(store) });
                        }
                    }
                }
                match lock(&self.inputs).changed(&list) {
                    Some(file) => why = format!("{file} changed"),
                    None if !why.ends_with(" changed") => why = "no entry has its present inputs".to_owned(),
                    None => {}
                }
            }
        }
        Ok(Lookup::Missing { why })
    }

    /// Brings a product into the own store, unless it is damaged.
    fn fetch(
        &self,
        store: &Store,
        request: &Request,
        name: &str,
        list_name: &str,
        list: &str,
    ) -> Result<Option<PathBuf>> {
        let key = &request.key;
        let path = self.own().path(key, name);
        // A compiler refuses a damaged header by itself, and the compile is then repeated without.
        if request.extension != PRECOMPILED {
            let Some(bytes) = store.read(key, name) else { return Ok(None) };
            if store.kind != Kind::Own {
                self.write_own(key, name, &bytes)?;
                self.write_own(key, list_name, list.as_bytes())?;
            }
            if self.shared().is_some_and(|shared| !shared.refresh(key, name) || !shared.refresh(key, list_name)) {
                self.share(key, name, &bytes);
                self.share(key, list_name, list.as_bytes());
            }
        }
        let mut in_use = lock(&self.in_use);
        in_use.insert(self.own().path(key, list_name));
        in_use.insert(path.clone());
        Ok(Some(path))
    }

    fn share(&self, key: &str, name: &str, bytes: &[u8]) {
        let Some(shared) = self.shared() else { return };
        // A full or read-only cache costs only time.
        if shared.write(key, name, bytes).is_ok() {
            let shards = &mut lock(&self.grown)[1];
            if !shards.contains(&key[..1]) {
                *shards += &key[..1];
            }
        }
    }

    /// Takes in the file `made`. If it cannot be kept, it stays where it is, and the reason is returned too.
    pub fn store(&self, request: &Request, made: PathBuf, needs: &Dependencies) -> Result<(Product, Option<String>)> {
        let bytes = if request.extension == PRECOMPILED { Vec::new() } else { super::files::read(&made)? };
        self.store_listed(request, made, &bytes, self.list(needs, &bytes), needs.doubt.clone())
    }

    fn store_listed(
        &self,
        request: &Request,
        made: PathBuf,
        bytes: &[u8],
        list: String,
        doubt: Option<String>,
    ) -> Result<(Product, Option<String>)> {
        let list_name = format!("{}{LIST_ENDING}", hash_bytes(list.as_bytes()));
        let result = self.result(request, &list_name, &list, &[]);
        let unsettled = lock(&self.inputs).unsettled(&list, request.search);
        let doubt = doubt.or(unsettled.map(|file| format!("{file} changed or went during the build")));
        let (Some(result), None) = (result, &doubt) else {
            lock(&self.inputs).notice(&list, request.search);
            return Ok((Product { path: made, list }, doubt));
        };

        let key = &request.key;
        let name = format!("{result}-{}.{}", hash_bytes(bytes), request.extension);
        let path = self.own().path(key, &name);
        self.write_own(key, &list_name, list.as_bytes())?;
        fs::rename(&made, &path).map_err(|cause| Error::io("write", &path, &cause))?;
        lock(&self.in_use).insert(path.clone());
        if request.extension != PRECOMPILED {
            self.share(key, &name, bytes);
            self.share(key, &list_name, list.as_bytes());
        }
        Ok((Product { path, list }, None))
    }

    fn list(&self, needs: &Dependencies, product: &[u8]) -> String {
        let mut list = String::new();
        for file in &needs.files {
            list += &format!("f{}\n", self.spell(file));
        }
        for name in &needs.names {
            list += &format!("?{}\n", self.places.mask(name));
        }
        for place in self.places.spelled_in(product) {
            list += &format!("@{place}\n");
        }
        list.push('\n');
        for file in &needs.system_files {
            list += &format!("f{}\n", self.spell(file));
        }
        list
    }

    /// The files that a product was made from.
    pub fn files_of(&self, product: &Product) -> Vec<String> {
        let files = product.list.lines().filter_map(|line| line.strip_prefix('f'));
        files.map(|file| self.places.unmask(file)).collect()
    }

    /// Has Cargo watch the inputs, saves what the next build can reuse, and keeps each store within its size.
    pub fn close(&self, machine: &Machine) {
        let own = self.own();
        self.remember_headers();
        // If either fails, the next build only does more.
        let _ = fs::write(own.folder.join("stamps"), lock(&self.inputs).close(machine));
        let _ = fs::remove_dir_all(&self.scratch);

        let (in_use, grown) = (lock(&self.in_use), lock(&self.grown));
        own.trim(&grown[0], &in_use, &Room { bytes: SPARE_BYTES, files: in_use.len() + SPARE_FILES });
        if let Some(shared) = self.shared() {
            // Each shard has its part of the size, so that one new object does not need a look at every file.
            let room = Room { bytes: self.shared_bytes / SHARDS.len() as u64, files: usize::MAX };
            for shard in grown[1].chars() {
                shared.trim(&shard.to_string(), &HashSet::new(), &room);
            }
        }
    }
}

fn origin(store: &Store) -> String {
    match store.kind {
        Kind::Own => "unchanged".to_owned(),
        Kind::Sibling | Kind::Shared => format!("from {}", store.folder.display()),
    }
}

fn shared_bytes(machine: &Machine) -> Result<u64> {
    let Some(text) = machine.env(SIZE_VARIABLE) else { return Ok(USUAL_MIB << 20) };
    match text.trim().parse::<u32>() {
        Ok(mebibytes) => Ok(u64::from(mebibytes) << 20),
        Err(_) => {
            let error = Error::new(format!("{SIZE_VARIABLE} is {text:?}, which is not a number of mebibytes"));
            Err(error.help(format!("give a whole number, such as {USUAL_MIB}")))
        }
    }
}
