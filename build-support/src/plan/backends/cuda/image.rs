//! The bytes that the runtime loads for some kernels, from what nvcc or NVRTC made.

use kernwright_probes::{Error, Machine, Result};

use super::ptx::Ptx;
use crate::model::{Made, Routine};

/// Starts an image that is a list of lengths and parts, of which the runtime takes the first that loads.
const IMAGE_LIST: &[u8] = b"kwimages";

/// Its inputs are the parts, and then the PTX.
#[derive(Debug)]
pub(super) struct Image {
    pub source: String,
    pub entries: Vec<Entry>,
    pub parts: usize,
    /// Otherwise there is one part, a fat binary.
    pub is_list: bool,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub name: String,
    /// Whether its launch has a `shared` size.
    pub has_shared: bool,
}

impl Image {
    /// The signature's check cannot see whether a function is defined, is a kernel, or has its plain name.
    fn check(&self, text: &str) -> Result<()> {
        let (ptx, source) = (Ptx::parse(text), &self.source);
        for Entry { name, has_shared } in &self.entries {
            if !ptx.entries.contains(&name.as_str()) {
                let error = Error::new(format!("`{source}` does not define the kernel `{name}`"));
                return Err(error.help(format!("define it as `extern \"C\" __global__ void {name}(..)`")));
            }
            if !has_shared && ptx.has_dynamic_shared_memory(name) {
                let problem = format!("`{name}` in `{source}` has an `extern __shared__` array, and no size for it");
                return Err(Error::new(problem).help("add one beside its `global`, such as `shared = \"[f32; n]\"`"));
            }
        }
        Ok(())
    }
}

impl Routine for Image {
    fn describe(&self) -> String {
        let names: Vec<&str> = self.entries.iter().map(|entry| entry.name.as_str()).collect();
        format!("check that it defines {}", names.join(", "))
    }

    fn run(&self, mut parts: Vec<Vec<u8>>, _: &Machine) -> Result<Made> {
        for ptx in parts.split_off(self.parts) {
            self.check(&String::from_utf8_lossy(&ptx))?;
        }
        if !self.is_list {
            return Ok(Made::file(parts.swap_remove(0)));
        }
        let mut list = IMAGE_LIST.to_vec();
        for mut part in parts {
            part.resize((part.len() + 1).next_multiple_of(8), 0);
            list.extend((part.len() as u64).to_le_bytes());
            list.extend(part);
        }
        Ok(Made::file(list))
    }
}
