//! Arm's `-march=BASE+EXTENSION..`. A compiler heeds only the last one, so a row's must be joined with its parent's.

/// The extensions that Armv8.0 can have. Assemblers know the others only from Armv8.2 on.
const EARLIEST: &[&str] = &["crc", "crypto", "lse", "rdma"];

/// `spellings` with one more extension. zig has no `-march`, and takes the same list after `-mcpu=generic`.
pub(super) fn with_extension(spellings: &[Vec<String>], extension: &str) -> Vec<Vec<String>> {
    let base = if EARLIEST.contains(&extension) { "armv8-a" } else { "armv8.2-a" };
    let for_zig = match extension {
        "fp16" => "fullfp16",
        "sve" => "sve+fullfp16",
        "rdma" => "rdm",
        same => same,
    };
    let ways = [format!("-march={base}+{extension}"), format!("-mcpu=generic+{for_zig}")];
    let mut extended: Vec<Vec<String>> = Vec::new();
    for flags in spellings {
        let usable = match flags.iter().rfind(|flag| flag.starts_with("-march=") || flag.starts_with("-mcpu=generic")) {
            Some(flag) if flag.starts_with("-march=") => &ways[..1],
            Some(_) => &ways[1..],
            None => &ways[..],
        };
        for way in usable {
            extended.push(merged([flags.as_slice(), std::slice::from_ref(way)].concat()));
        }
    }
    extended
}

/// `flags` with one `-march` of Arm, which has the highest base and every extension, and likewise one `-mcpu=generic`.
pub(super) fn merged(mut flags: Vec<String>) -> Vec<String> {
    for start in ["-march=armv", "-mcpu=generic"] {
        let Some(first) = flags.iter().position(|flag| flag.starts_with(start)) else { continue };
        let mut base = String::new();
        let mut extensions: Vec<String> = Vec::new();
        for flag in flags.iter().filter(|flag| flag.starts_with(start)) {
            let mut parts = flag.split('+').map(str::to_owned);
            // `armv8-a`, `armv8.2-a` and `armv9-a` are in the order of their text.
            base = base.max(parts.next().expect("a split has a first part"));
            for extension in parts {
                if !extensions.contains(&extension) {
                    extensions.push(extension);
                }
            }
        }
        flags.retain(|flag| !flag.starts_with(start));
        extensions.insert(0, base);
        flags.insert(first, extensions.join("+"));
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_base_gets_every_extension() {
        let flags = ["-march=armv8.2-a+dotprod", "-O1", "-march=armv8-a+crc+dotprod", "-march=armv8.6-a+bf16"];
        assert_eq!(merged(flags.map(str::to_owned).to_vec()), ["-march=armv8.6-a+dotprod+crc+bf16", "-O1"]);
    }
}
