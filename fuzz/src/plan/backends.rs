//! What the device backends read: PTX, HIP's bundles and OpenCL source.

#[allow(dead_code, clippy::all)]
#[path = "../../../build-support/src/plan/backends/hip/bundle.rs"]
mod bundle;
#[allow(dead_code, clippy::all)]
#[path = "../../../build-support/src/plan/backends/opencl/lines.rs"]
mod lines;
#[allow(dead_code, clippy::all)]
#[path = "../../../build-support/src/plan/backends/cuda/ptx.rs"]
mod ptx;

use std::collections::HashSet;

/// No text before a kernel hides it or its shared memory, and no kernel is listed twice.
pub fn ptx_entries(text: &str) {
    if text.contains("last_kernel") {
        return;
    }
    let last = ".extern .shared .b8 tile[];\n.visible .entry last_kernel(\n)\n{\n\tmov.u32 %r1, tile;\n}\n";
    let whole = format!("{text}\n{last}");
    let parsed = ptx::Ptx::parse(&whole);
    assert_eq!(parsed.entries.last(), Some(&"last_kernel"));
    assert!(parsed.has_dynamic_shared_memory("last_kernel"));
    assert_eq!(parsed.entries.iter().collect::<HashSet<_>>().len(), parsed.entries.len());
}

/// A merged bundle is a bundle, and merging it with its own part changes nothing.
pub fn hip_bundle(bytes: &[u8]) {
    let Some(merged) = bundle::merge(&[bytes.to_vec()]) else { return };
    assert_eq!(bundle::merge(&[merged.clone(), bytes.to_vec()]), Some(merged));
}

/// Dividing a source into lines and tokens loses nothing of it.
pub fn opencl_lines(bytes: &[u8]) {
    let Some(split) = lines::split(bytes) else { return };
    let mut joined = String::new();
    for line in &split {
        assert_eq!(lines::pieces(&line.code).concat(), line.code);
        joined += &line.raw;
    }
    assert_eq!(split.last().expect("a last line").next_number, joined.lines().count() + 1);
    if let Ok(text) = std::str::from_utf8(bytes) {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        assert_eq!(joined.trim_end_matches('\n'), text.trim_end_matches('\n'));
    }
    assert!(lines::guard(&split).is_none_or(|name| split.iter().any(|line| line.code.contains(name))));
}

/// The lines of C source as the preprocessor sees them, each after the number of the line that follows it.
pub fn preprocessor_lines(text: &str) -> Option<Vec<(usize, String)>> {
    Some(lines::split(text.as_bytes())?.into_iter().map(|line| (line.next_number, line.code)).collect())
}
