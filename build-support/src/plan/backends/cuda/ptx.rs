//! What a compiler's PTX says of its kernels.

use std::collections::{HashMap, HashSet};

/// The functions of one file.
pub(in crate::plan::backends) struct Ptx<'a> {
    /// The kernels, in order.
    pub entries: Vec<&'a str>,
    /// For each kernel and function, its lines.
    bodies: HashMap<&'a str, Vec<&'a str>>,
    /// The `extern __shared__` arrays.
    dynamic_arrays: Vec<&'a str>,
}

impl<'a> Ptx<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut ptx = Self { entries: Vec::new(), bodies: HashMap::new(), dynamic_arrays: Vec::new() };
        let mut function = "";
        for line in text.lines() {
            // Only what is outside every function starts at the margin with a dot.
            if !line.starts_with('.') {
                ptx.bodies.entry(function).or_default().push(line);
                continue;
            }
            // A function's result is in brackets before its name.
            let after_result = line.split_once(") ").map_or(line, |(_, rest)| rest);
            let Some(name) = words(after_result).find(|word| !word.starts_with(|c: char| c == '.' || c.is_numeric()))
            else {
                continue;
            };
            let has = |keyword: &str| words(line).any(|word| word == keyword);
            if has(".entry") && !has(".extern") && !ptx.bodies.contains_key(name) {
                ptx.entries.push(name);
            }
            if has(".entry") || has(".func") {
                function = name;
                ptx.bodies.entry(name).or_default();
            } else if has(".extern") && has(".shared") {
                ptx.dynamic_arrays.push(name);
            }
        }
        ptx
    }

    /// Whether `entry`, or a function that it may call, has an `extern __shared__` array.
    pub fn has_dynamic_shared_memory(&self, entry: &'a str) -> bool {
        let (mut unread, mut seen) = (vec![entry], HashSet::from([entry]));
        while let Some(function) = unread.pop() {
            for word in self.bodies.get(function).into_iter().flatten().flat_map(|line| words(line)) {
                if self.dynamic_arrays.contains(&word) {
                    return true;
                } else if word == ".callprototype" {
                    // A call through a pointer may reach any function.
                    let functions = self.bodies.keys().filter(|name| !self.entries.contains(name));
                    unread.extend(functions.filter(|name| seen.insert(name)));
                } else if self.bodies.contains_key(word) && seen.insert(word) {
                    unread.push(word);
                }
            }
        }
        false
    }
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    let code = line.split_once("//").map_or(line, |(code, _)| code);
    code.split(|c: char| !c.is_ascii_alphanumeric() && !"_$%.".contains(c)).filter(|word| !word.is_empty())
}
