//! The product that a compile had in the last build, and the headers as they were then.

use std::fs;
use std::path::Path;

use kernwright_probes::Result;

use super::inputs::own_files;
use super::{Cache, LIST_ENDING, Product, Request, hash_bytes, lock};

const HEADER_EXTENSIONS: &[&str] = &["h", "hh", "hpp", "hxx", "inc", "inl", "def"];
/// A larger header is a generated table.
const MOST_HEADER_BYTES: u64 = 1 << 20;

pub(in crate::execute) struct Earlier {
    pub product: Product,
    /// All that differs since.
    pub edited: Vec<Edited>,
}

pub(in crate::execute) struct Edited {
    pub path: String,
    pub old_hash: String,
    pub new_hash: String,
}

fn name_of_copy(hash: &str) -> String {
    format!("{hash}.header")
}

/// Whether a masked path is that of a header which the user may edit.
fn is_own_header(path: &str) -> bool {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    HEADER_EXTENSIONS.contains(&extension) && Path::new(path).is_relative()
}

impl Cache {
    /// `None` unless only the contents of the user's headers have changed.
    pub fn earlier(&self, request: &Request) -> Option<Earlier> {
        let (own, key) = (self.own(), &request.key);
        let names = own.names(key);
        for list_name in names.iter().filter(|name| name.ends_with(LIST_ENDING)) {
            let Some(list) = own.read_text(key, list_name) else { continue };
            let mut edited = lock(&self.inputs).edited(&list);
            if edited.is_empty() || !edited.iter().all(|file| is_own_header(&file.path)) {
                continue;
            }
            let Some(result) = self.result(request, list_name, &list, &edited) else { continue };
            let Some(name) = names.iter().find(|name| name.starts_with(&result)) else { continue };
            for file in &mut edited {
                file.path = self.places.unmask(&file.path);
            }
            return Some(Earlier { product: Product { path: own.path(key, name), list }, edited });
        }
        None
    }

    /// The bytes of a header before and after an edit. `None` if either is lost.
    pub fn header_versions(&self, path: &str, old_hash: &str, new_hash: &str) -> Option<(Vec<u8>, Vec<u8>)> {
        let old = self.own().read(old_hash, &name_of_copy(old_hash))?;
        let new = fs::read(self.places.locate(path)).ok()?;
        Some((old, new)).filter(|(_, new)| hash_bytes(new) == new_hash)
    }

    /// The files that a product was made from, but for the compiler's own.
    pub fn own_files_of(&self, product: &Product) -> Vec<String> {
        let mut files: Vec<String> = Vec::new();
        for path in own_files(&product.list) {
            files.push(self.places.unmask(path));
        }
        files
    }

    /// Stores an earlier product again, as that of the present inputs. `None` if it is damaged, or those are changing.
    pub fn renew(&self, request: &Request, earlier: &Product) -> Result<Option<Product>> {
        let name = earlier.path.file_name().expect("a product is a file").to_string_lossy();
        let Some(bytes) = self.own().read(&request.key, &name) else { return Ok(None) };
        let copy = self.scratch(request.extension);
        super::super::files::write(&copy, &bytes)?;
        let (product, doubt) = self.store_listed(request, copy, &bytes, earlier.list.clone(), None)?;
        Ok(Some(product).filter(|_| doubt.is_none()))
    }

    /// Copies the user's headers, for the next build to compare with. Without a copy it only compiles more.
    pub(super) fn remember_headers(&self) {
        let headers = lock(&self.inputs).hashes(is_own_header);
        for (path, hash) in headers {
            let (file, name) = (self.places.locate(&path), name_of_copy(&hash));
            let copy = self.own().path(&hash, &name);
            if copy.is_file() {
                lock(&self.in_use).insert(copy);
            } else if fs::metadata(&file).is_ok_and(|found| found.len() <= MOST_HEADER_BYTES) {
                // If it has changed since it was hashed, the copy will count as damaged.
                let _ = fs::read(&file).map(|bytes| self.write_own(&hash, &name, &bytes));
            }
        }
    }
}
