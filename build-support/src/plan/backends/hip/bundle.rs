//! Clang's offload bundles, which hold a code object for each of AMD's GPUs. `hipModuleLoadData` takes one.

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// What HIP's compiler aligns code objects to.
const ALIGNMENT: usize = 4096;

/// The name of a target, and its code.
type Member<'a> = (&'a [u8], &'a [u8]);

/// One bundle with the members of all. `None` if one is compressed, or is no bundle.
pub(in crate::plan::backends) fn merge(bundles: &[Vec<u8>]) -> Option<Vec<u8>> {
    let mut all: Vec<Member> = Vec::new();
    for bundle in bundles {
        for member in members(bundle)? {
            // Each has an empty member for the host.
            if !all.iter().any(|(target, _)| *target == member.0) {
                all.push(member);
            }
        }
    }
    let mut merged = [MAGIC, &(all.len() as u64).to_le_bytes()].concat();
    let mut offset = merged.len() + all.iter().map(|(target, _)| 24 + target.len()).sum::<usize>();
    for (target, code) in &all {
        offset = offset.next_multiple_of(ALIGNMENT);
        for number in [offset, code.len(), target.len()] {
            merged.extend((number as u64).to_le_bytes());
        }
        merged.extend_from_slice(target);
        offset += code.len();
    }
    for (_, code) in &all {
        merged.resize(merged.len().next_multiple_of(ALIGNMENT), 0);
        merged.extend_from_slice(code);
    }
    Some(merged)
}

fn members(bundle: &[u8]) -> Option<Vec<Member<'_>>> {
    let mut table = bundle.strip_prefix(MAGIC)?;
    let mut members: Vec<Member> = Vec::new();
    for _ in 0..take_number(&mut table)? {
        let (offset, bytes) = (take_number(&mut table)?, take_number(&mut table)?);
        let length = take_number(&mut table)?;
        let (target, rest) = table.split_at_checked(length)?;
        members.push((target, bundle.get(offset..)?.get(..bytes)?));
        table = rest;
    }
    Some(members)
}

fn take_number(bytes: &mut &[u8]) -> Option<usize> {
    let (number, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    u64::from_le_bytes(*number).try_into().ok()
}

/// The kernels of a bundle. Each has a symbol `NAME.kd`, for its descriptor.
pub(in crate::plan::backends) fn entries(bundle: &[u8]) -> Vec<String> {
    let names = bundle.split(|byte| *byte == 0).filter_map(|text| text.strip_suffix(b".kd"));
    let is_name = |name: &&[u8]| !name.is_empty() && name.iter().all(|c| c.is_ascii_alphanumeric() || *c == b'_');
    names.filter(is_name).map(|name| String::from_utf8_lossy(name).into_owned()).collect()
}
