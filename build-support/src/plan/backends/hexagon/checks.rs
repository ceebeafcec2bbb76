//! Faults that would otherwise show only on the device, as a number.

use kernwright_probes::object::{Binding, Depth, Object, Symbol};
use kernwright_probes::{Binary, Error, Machine, ObjectFormat, Result, Target};

use crate::model::{Made, Routine};

/// Its inputs are what qaic made of `source`.
#[derive(Debug)]
pub(super) struct InterfaceName {
    pub source: String,
    pub name: String,
}

impl Routine for InterfaceName {
    fn describe(&self) -> String {
        "check the interface's name".to_owned()
    }

    fn run(&self, inputs: Vec<Vec<u8>>, _: &Machine) -> Result<Made> {
        let Self { source, name } = self;
        for text in inputs.iter().map(|bytes| String::from_utf8_lossy(bytes)) {
            if text.contains("\"file:///lib") && !text.contains(&format!("\"file:///lib{name}_skel.so")) {
                let error = Error::new(format!("the interface in `{source}` is not called `{name}`"));
                return Err(error.help("rename it or the file: the DSP finds the library by that name"));
            }
        }
        Ok(Made::default())
    }
}

/// Its inputs are the objects and then the library, which it gives unchanged.
#[derive(Debug)]
pub(super) struct DspLibrary {
    pub name: String,
    pub version: u32,
    /// What the names of its interface's functions start with.
    pub methods: Option<String>,
}

impl Routine for DspLibrary {
    fn describe(&self) -> String {
        "check its version and its methods".to_owned()
    }

    fn run(&self, mut inputs: Vec<Vec<u8>>, _: &Machine) -> Result<Made> {
        let Self { name, version, methods } = self;
        let library = inputs.pop().expect("the last input is the library");
        if let Err(problem) = check_version(&library, *version) {
            let error = Error::new(format!("{name} is not a library for Hexagon v{version}")).detail(problem);
            let help = "choose the version with `hexagon_architectures`, not with a flag, and check HEXAGON_TOOLS_ROOT";
            return Err(error.help(help));
        }
        let Some(prefix) = methods else { return Ok(Made::file(library)) };
        let symbols: Vec<Symbol> = inputs
            .iter()
            .filter_map(|object| Object::read(ObjectFormat::Elf, object, Depth::Names))
            .flat_map(|object| object.symbols)
            .collect();
        let is_defined = |name: &str| symbols.iter().any(|it| it.name == name && it.binding != Binding::Undefined);
        match symbols.iter().find(|symbol| symbol.name.starts_with(prefix) && !is_defined(&symbol.name)) {
            Some(missing) => Err(Error::new(format!("no source of {name} defines `{}`", missing.name))
                .help(format!("define it in a `hexagon` source that is built for v{version}"))),
            None => Ok(Made::file(library)),
        }
    }
}

fn check_version(library: &[u8], version: u32) -> std::result::Result<(), String> {
    let binary = Binary::parse(library)?;
    binary.check(&Target::from_triple("hexagon-unknown-none-elf"))?;
    // The version's decimal digits are the flags' hexadecimal ones.
    let built = format!("{:x}", binary.flags & 0x3ff);
    if built == version.to_string() { Ok(()) } else { Err(format!("it is for v{built}")) }
}
