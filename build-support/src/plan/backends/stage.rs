//! The folder whose files go to a device beside the program.

use std::path::PathBuf;

use kernwright_probes::{Directive, Result, qnn};

use super::hexagon;
use crate::model::Action;
use crate::plan::context::Context;
use crate::plan::draft::Draft;

/// Under `OUT_DIR`.
pub(super) const STAGE: &str = "stage";

/// Adds QNN's files to the stage, and tells dependent crates where it is.
pub(in crate::plan) fn finish_stage(context: &Context, draft: &mut Draft) -> Result<()> {
    let mut copies: Vec<PathBuf> = Vec::new();
    if let Some(sdk) = context.sdks.get("qnn") {
        for version in hexagon::named_versions(context, None)? {
            for file in qnn::htp_files(context.machine, sdk, version)? {
                if !copies.contains(&file) {
                    copies.push(file);
                }
            }
        }
    }
    let stage = draft.output(STAGE);
    if copies.is_empty() && !draft.has_output(&|output| output.starts_with(&stage)) {
        return Ok(());
    }
    draft.section(STAGE.to_owned());
    for file in copies {
        let copy = stage.join(file.file_name().expect("a library is a file"));
        draft.step(vec![file], vec![copy], Action::Copy);
    }
    draft.write(&format!("{STAGE}/with-stage.sh"), include_str!("../../../templates/with-stage.sh"));
    draft.directives.push(Directive::Metadata(STAGE.to_owned(), stage.display().to_string()));
    Ok(())
}
