//! Reads the headers of Apple's files: Mach-O, universal files and text stubs.

use super::{Binary, BinaryKind, Source, machine_number, number, read_archive, text_at};
use crate::{ObjectFormat, Target};

/// One of the systems that a file was built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct System {
    machine: u32,
    platform: u64,
}

const MACOS: u64 = 1;
const CATALYST: u64 = 6;

/// A `target_os` whose devices have a simulator.
struct Devices {
    os: &'static str,
    platform: u64,
    title: &'static str,
    simulator: u64,
    simulator_title: &'static str,
    /// The load command that older tools wrote in place of a platform.
    older_command: Option<u64>,
}

#[rustfmt::skip]
const DEVICES: [Devices; 4] = [
    Devices { os: "ios", platform: 2, title: "iOS", simulator: 7, simulator_title: "the iOS simulator", older_command: Some(0x25) },
    Devices { os: "tvos", platform: 3, title: "tvOS", simulator: 8, simulator_title: "the tvOS simulator", older_command: Some(0x2f) },
    Devices { os: "watchos", platform: 4, title: "watchOS", simulator: 9, simulator_title: "the watchOS simulator", older_command: Some(0x30) },
    Devices { os: "visionos", platform: 11, title: "visionOS", simulator: 12, simulator_title: "the visionOS simulator", older_command: None },
];

fn platform_of(target: &Target) -> Option<u64> {
    // Rust has had these words in either field.
    let is = |word: &str| target.env == word || target.abi == word;
    if target.os == "macos" {
        return Some(MACOS);
    }
    if is("macabi") {
        return Some(CATALYST);
    }
    let devices = DEVICES.iter().find(|devices| devices.os == target.os)?;
    Some(if is("sim") || target.arch.starts_with("x86") { devices.simulator } else { devices.platform })
}

fn title_of(platform: u64) -> &'static str {
    for devices in &DEVICES {
        if platform == devices.platform {
            return devices.title;
        }
        if platform == devices.simulator {
            return devices.simulator_title;
        }
    }
    match platform {
        MACOS => "macOS",
        CATALYST => "Mac Catalyst",
        _ => "another of Apple's systems",
    }
}

/// The system that the code for `target`'s machine was built for, if that is not `target`'s.
pub(super) fn foreign_system(systems: &[System], target: &Target) -> Option<&'static str> {
    let machine = machine_number(&target.arch, ObjectFormat::MachO)?;
    if systems.contains(&System { machine, platform: platform_of(target)? }) {
        return None;
    }
    systems.iter().find(|system| system.machine == machine).map(|system| title_of(system.platform))
}

pub(super) fn read(source: &mut Source) -> Option<Binary> {
    const ID_DYLIB: u64 = 0xd;
    const VERSION_MIN_MACOSX: u64 = 0x24;
    const BUILD_VERSION: u64 = 0x32;
    let head = source.exactly(0, 28)?;
    let kind = if number(&head, 12, 4, false)? == 1 { BinaryKind::Object } else { BinaryKind::Shared };
    let machine = number(&head, 4, 4, false)? as u32;
    let is_intel = machine & 0xff == 7;
    let mut binary = Binary::of(ObjectFormat::MachO, kind, machine.into());
    let commands = source.exactly(if head[0] == 0xcf { 32 } else { 28 }, number(&head, 20, 4, false)?)?;
    let mut rest = &commands[..];
    while let Some(size) = number(rest, 4, 4, false).filter(|&size| size >= 8) {
        let command = number(rest, 0, 4, false)?;
        if command == ID_DYLIB {
            binary.soname = text_at(rest, number(rest, 8, 4, false)?);
        }
        let platform = match command {
            BUILD_VERSION => number(rest, 8, 4, false),
            VERSION_MIN_MACOSX => Some(MACOS),
            _ => {
                let devices = DEVICES.iter().find(|devices| devices.older_command == Some(command));
                devices.map(|devices| if is_intel { devices.simulator } else { devices.platform })
            }
        };
        if let Some(platform) = platform {
            binary.apple_systems.push(System { machine, platform });
        }
        rest = rest.get(size as usize..)?;
    }
    Some(binary)
}

/// A universal file is taken to be of the kind of its first slice.
pub(super) fn read_universal(source: &mut Source) -> Option<Binary> {
    let (head, start) = (source.up_to(0, 512)?, source.base);
    let (mut machines, mut apple_systems, mut first) = (Vec::new(), Vec::new(), None);
    for index in 0..number(&head, 4, 4, true)? as usize {
        machines.push(number(&head, 8 + index * 20, 4, true)? as u32);
        source.base = start + number(&head, 16 + index * 20, 4, true)?;
        // Only a whole file holds archives, so that no file leads back to itself.
        let is_archive = start == 0 && source.up_to(0, 8)? == b"!<arch>\n";
        let slice = if is_archive { read_archive(source) } else { read(source) }?;
        apple_systems.extend_from_slice(&slice.apple_systems);
        first.get_or_insert(slice);
    }
    Some(Binary { machines, apple_systems, format: Some(ObjectFormat::MachO), ..first? })
}

/// A `.tbd` file, which is all that Apple's SDKs hold of a system library.
pub(super) fn read_text_stub(source: &mut Source) -> Option<Binary> {
    let text = String::from_utf8_lossy(&source.up_to(0, 4096)?).into_owned();
    let name = text.lines().find_map(|line| line.strip_prefix("install-name:"));
    let soname = name.map(|name| name.trim().trim_matches(['\'', '"']).to_owned());
    Some(Binary { kind: BinaryKind::Shared, format: Some(ObjectFormat::MachO), soname, ..Binary::default() })
}
