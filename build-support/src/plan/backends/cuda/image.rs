//! The bytes that the runtime loads, from what nvcc or NVRTC made.

use kernwright_probes::{Error, Machine, Result};

use crate::model::{Made, Routine};

/// Starts an image that is a list of lengths and parts, of which the runtime takes the first that loads.
const IMAGE_LIST: &[u8] = b"kwimages";

/// Its inputs are the parts.
#[derive(Debug)]
pub(super) struct Image {
    pub source: String,
    pub entries: Vec<String>,
    /// Otherwise there is one part, a fat binary.
    pub is_list: bool,
}

impl Routine for Image {
    fn describe(&self) -> String {
        format!("check that it defines {}", self.entries.join(", "))
    }

    fn run(&self, mut parts: Vec<Vec<u8>>, _: &Machine) -> Result<Made> {
        // The signature's check cannot see whether a function is defined, is a kernel, or has its plain name.
        for text in parts.iter().map(|part| String::from_utf8_lossy(part)) {
            for name in &self.entries {
                if !text.contains(&format!(".entry {name}(")) && !text.contains(&format!(".constant0.{name}\0")) {
                    let error = Error::new(format!("`{}` does not define the kernel `{name}`", self.source));
                    return Err(error.help(format!("define it as `extern \"C\" __global__ void {name}(..)`")));
                }
            }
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
