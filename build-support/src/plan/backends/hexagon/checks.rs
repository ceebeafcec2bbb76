//! Faults that would otherwise show only on the device, as a number.

use std::collections::HashSet;

use kernwright_probes::{Binary, Error, Machine, Result, Target};

use super::exports::{LOADER_VARIABLE, Loader, Symbols};
use crate::model::{Made, Routine};

/// Its first input is the library, which it gives back, stamped if it is a kernel's. Any others go with it to the device.
#[derive(Debug)]
pub(super) struct DspLibrary {
    pub name: String,
    pub version: u32,
    /// What the names of its interfaces' functions start with.
    pub methods: Vec<String>,
    /// Names that the user vouches for. One that ends in `*` is a prefix.
    pub imports: Vec<String>,
    pub loader: Loader,
}

impl Routine for DspLibrary {
    fn describe(&self) -> String {
        "check its version and its imports".to_owned()
    }

    fn run(&self, mut inputs: Vec<Vec<u8>>, _: &Machine) -> Result<Made> {
        let Self { name, version, .. } = self;
        let mut library = inputs.remove(0);
        if let Err(problem) = check_version(&library, *version) {
            let error = Error::new(format!("{name} is not a library for Hexagon v{version}")).detail(problem);
            let help = "choose the version with `hexagon_architectures`, not with a flag, and check HEXAGON_TOOLS_ROOT";
            return Err(error.help(help));
        }
        self.check_imports(&library, &inputs)?;
        super::kernels::stamp(&mut library);
        Ok(Made::file(library))
    }
}

impl DspLibrary {
    fn check_imports(&self, library: &[u8], companions: &[Vec<u8>]) -> Result<()> {
        let Self { name, version, .. } = self;
        let mut offered: HashSet<&str> = self.loader.exports.iter().map(String::as_str).collect();
        for companion in companions {
            offered.extend(symbols(companion, "the SDK's C++ library")?.exports);
        }
        let mut missing = symbols(library, name)?.imports;
        missing.retain(|symbol| !offered.contains(symbol) && !self.is_vouched_for(symbol));
        missing.sort_unstable();

        if let Some(method) = missing.iter().find(|symbol| self.methods.iter().any(|start| symbol.starts_with(start))) {
            let error = Error::new(format!("no source of {name} defines `{method}`"));
            return Err(error.help(format!("define it in a `hexagon` source that is built for v{version}")));
        }
        if missing.is_empty() {
            return Ok(());
        }
        let list: Vec<String> = missing.iter().map(|symbol| format!("`{symbol}`")).collect();
        Err(Error::new(format!("a DSP could not load {name}: nothing defines {}", list.join(", ")))
            .detail(format!("neither its sources nor {} has them", self.loader.label))
            .help("define them in a `hexagon` source")
            .help(format!(
                "if your device has them, list them in `hexagon_imports`,\n\
                 or name a copy of its fastrpc_shell_unsigned_3 in {LOADER_VARIABLE}"
            )))
    }

    fn is_vouched_for(&self, symbol: &str) -> bool {
        let matches = |name: &String| name.strip_suffix('*').map_or(name == symbol, |start| symbol.starts_with(start));
        self.imports.iter().any(matches)
    }
}

fn symbols<'a>(file: &'a [u8], name: &str) -> Result<Symbols<'a>> {
    Symbols::read(file).ok_or_else(|| {
        Error::new(format!("{name} has no table of symbols that a DSP could read")).help("check HEXAGON_TOOLS_ROOT")
    })
}

fn check_version(library: &[u8], version: u32) -> std::result::Result<(), String> {
    let binary = Binary::parse(library)?;
    binary.check(&Target::from_triple("hexagon-unknown-none-elf"))?;
    // The version's decimal digits are the flags' hexadecimal ones.
    let built = format!("{:x}", binary.flags & 0x3ff);
    if built == version.to_string() { Ok(()) } else { Err(format!("it is for v{built}")) }
}
