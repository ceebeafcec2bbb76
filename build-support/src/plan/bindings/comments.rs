//! A header's doc comments, as Markdown in which rustdoc finds no test.

#[derive(Debug)]
pub(super) struct Comments;

impl bindgen::callbacks::ParseCallbacks for Comments {
    fn process_comment(&self, comment: &str) -> Option<String> {
        let mut lines: Vec<String> = Vec::new();
        let mut is_code = false;
        // Rust's comments nest, so these would be taken for marks.
        for line in comment.replace("/*", "/ *").replace("*/", "* /").lines() {
            let start = line.trim_start();
            if ["```", "~~~", "@code", "\\code", "@endcode", "\\endcode"].iter().any(|mark| start.starts_with(mark)) {
                is_code = !is_code;
                lines.push(if is_code { " ```text" } else { " ```" }.to_owned());
            } else if is_code {
                lines.push(format!(" {line}"));
            } else {
                // Indentation would start a block of code, after a list's mark too, and so would a fence there.
                let words: Vec<&str> = line.split_whitespace().collect();
                lines.push(format!(" {}", words.join(" ").replace("```", "`").replace("~~~", "~")));
            }
        }
        if is_code {
            lines.push(" ```".to_owned());
        }
        Some(lines.join("\n"))
    }
}
