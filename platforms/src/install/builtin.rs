//! Sources that come with this program, for a package to build.

use anyhow::{Result, bail};

const FASTRPC: &[(&str, &str)] = &[
    ("cpu.c", include_str!("../../fastrpc/cpu.c")),
    ("dsp.c", include_str!("../../fastrpc/dsp.c")),
    ("frames.S", include_str!("../../fastrpc/frames.S")),
    ("services.c", include_str!("../../fastrpc/services.c")),
    ("protocol.h", include_str!("../../fastrpc/protocol.h")),
];

/// The names and the text of the files that `builtin = name` stands for.
pub(super) fn files(name: &str) -> Result<&'static [(&'static str, &'static str)]> {
    match name {
        "fastrpc" => Ok(FASTRPC),
        _ => bail!("there are no built-in sources called {name:?}; there is only \"fastrpc\""),
    }
}
