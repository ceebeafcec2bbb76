//! The memory that a device's nodes need only while they run: scratch, and copies of views that it cannot start.
//!
//! The nodes of a lane run in turn, so they share it.

use super::check::Checked;
use crate::case::Chooser;
use crate::error::Result;

/// For each lane, the bytes of its buffers: the first serves as every node's first temporary, and so on.
pub(super) fn sizes(checked: &Checked) -> Result<Vec<Vec<usize>>> {
    let mut lanes = vec![Vec::new(); checked.lanes.len()];
    for call in &checked.calls {
        let Some(device) = &checked.lanes[call.lane].device else { continue };
        let driver = device.driver()?;
        let mut words = call.words;
        let choice = Chooser::new(&*driver, call.kernel, device.code(call.kernel)?, &mut words).best();
        let mut needed = choice.map_err(|error| error.within(checked.label(call)))?.scratch;
        for used in &call.uses {
            if used.bytes > 0 && used.offset % driver.properties().view_alignment != 0 {
                needed.push(used.bytes);
            }
        }
        let sizes: &mut Vec<usize> = &mut lanes[call.lane];
        sizes.resize(sizes.len().max(needed.len()), 0);
        for (size, needed) in sizes.iter_mut().zip(needed) {
            *size = needed.max(*size);
        }
    }
    Ok(lanes)
}
