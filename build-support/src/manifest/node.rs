//! A manifest's values with their places, so that every error can name its file, line and key.

use std::fmt::Display;

use kernwright_probes::{Error, Result};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use crate::manifest::syntax::{Parsed, names};

/// Where a value was written.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Place {
    pub file: String,
    pub line: usize,
    /// The dotted key, such as `kernel.dot.avx2`.
    pub key: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Node {
    pub place: Place,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Text(String),
    Integer(i128),
    Float(f64),
    Bool(bool),
    List(Vec<Node>),
    /// In the order of the file.
    Table(Vec<(String, Node)>),
}

impl Place {
    pub fn error(&self, problem: impl Display) -> Error {
        Error::new(format!("{}:{}: `{}`: {problem}", self.file, self.line, self.key))
    }

    /// Gives this place to a failure of one of the small parsers.
    pub fn locate<T>(&self, parsed: Parsed<T>) -> Result<T> {
        parsed.map_err(|problem| self.error(problem))
    }

    pub fn child(&self, key: &str, line: usize) -> Self {
        let key = if self.key.is_empty() { key.to_owned() } else { format!("{}.{key}", self.key) };
        Self { file: self.file.clone(), line, key }
    }
}

impl Node {
    /// Parses one TOML file; `file` is its name in errors.
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let lines = Lines(text.match_indices('\n').map(|(offset, _)| offset).collect());
        let table = DeTable::parse(text).map_err(|error| {
            let line = lines.at(error.span().map_or(0, |span| span.start));
            let shown: String = text.lines().nth(line - 1).unwrap_or_default().chars().take(120).collect();
            Error::new(format!("{file}:{line}: {}", error.message()))
                .detail(shown)
                .help("correct the TOML on that line")
        })?;
        lines.convert(&DeValue::Table(table.into_inner()), Place { file: file.to_owned(), line: 1, key: String::new() })
    }

    pub fn error(&self, problem: impl Display) -> Error {
        self.place.error(problem)
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match &self.value {
            Value::Text(_) => "text",
            Value::Integer(_) => "a whole number",
            Value::Float(_) => "a number",
            Value::Bool(_) => "a boolean",
            Value::List(_) => "a list",
            Value::Table(_) => "a table",
        };
        self.error(format!("expected {what}, found {found}"))
    }

    pub fn entries(&self) -> Result<&[(String, Node)]> {
        if let Value::Table(entries) = &self.value { Ok(entries) } else { Err(self.expected("a table")) }
    }

    /// Checks that this is a table with no keys but those in `groups`.
    pub fn only(&self, groups: &[&[&str]]) -> Result<()> {
        let known: Vec<&str> = groups.concat();
        match self.entries()?.iter().find(|(key, _)| !known.contains(&key.as_str())) {
            Some((key, node)) => Err(node.error("unknown key").help(names::suggest(key, &known))),
            None => Ok(()),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let Value::Table(entries) = &self.value else { return None };
        entries.iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    /// The value of a key that must be there; `example` shows what it looks like.
    pub fn require(&self, key: &str, example: &str) -> Result<&Node> {
        self.get(key).ok_or_else(|| self.error(format!("`{key}` is missing")).help(format!("add `{key} = {example}`")))
    }

    /// The entries of the table under `key`, which may be absent.
    pub fn entries_of(&self, key: &str) -> Result<&[(String, Node)]> {
        self.get(key).map_or(Ok(&[]), Node::entries)
    }

    /// The items of the list under `key`. One value stands for a list of one, and none for an empty list.
    pub fn items_of(&self, key: &str) -> &[Node] {
        match self.get(key) {
            Some(Node { value: Value::List(items), .. }) => items,
            Some(one) => std::slice::from_ref(one),
            None => &[],
        }
    }

    pub fn text(&self) -> Result<&str> {
        match &self.value {
            Value::Text(text) if text.contains('\0') => Err(self.error("the text holds a NUL character")),
            Value::Text(text) => Ok(text),
            _ => Err(self.expected("text in quotes")),
        }
    }

    /// A path, with either kind of slash, as one that means the same on every system.
    pub fn path(&self) -> Result<String> {
        let text = self.text()?;
        if text.is_empty() || text.contains(char::is_control) {
            let problem = format!("{text:?} is not a path");
            return Err(self.error(problem).help("write folders with `/`: in TOML a backslash starts an escape"));
        }
        // A Windows path in its verbatim form keeps its backslashes.
        Ok(if text.starts_with(r"\\?\") { text.to_owned() } else { text.replace('\\', "/") })
    }

    pub fn number(&self) -> Result<f64> {
        match self.value {
            Value::Integer(value) => Ok(value as f64),
            Value::Float(value) if value.is_finite() => Ok(value),
            _ => Err(self.expected("a finite number")),
        }
    }

    pub fn text_of(&self, key: &str) -> Result<Option<String>> {
        self.get(key).map(|node| node.text().map(str::to_owned)).transpose()
    }

    pub fn texts_of(&self, key: &str) -> Result<Vec<String>> {
        let mut texts: Vec<String> = Vec::new();
        for node in self.items_of(key) {
            texts.push(node.text()?.to_owned());
        }
        Ok(texts)
    }

    /// As [`Node::texts_of`], for [paths](Node::path).
    pub fn paths_of(&self, key: &str) -> Result<Vec<String>> {
        let mut paths: Vec<String> = Vec::new();
        for node in self.items_of(key) {
            paths.push(node.path()?);
        }
        Ok(paths)
    }

    pub fn bool_of(&self, key: &str) -> Result<Option<bool>> {
        match self.get(key) {
            None => Ok(None),
            Some(Node { value: Value::Bool(value), .. }) => Ok(Some(*value)),
            Some(other) => Err(other.expected("`true` or `false`")),
        }
    }

    /// This text, which must be one of `choices`.
    pub fn choice(&self, choices: &[&'static str]) -> Result<&'static str> {
        let text = self.text()?;
        let found = choices.iter().find(|choice| **choice == text).copied();
        found.ok_or_else(|| self.error(format!("unknown value {text:?}")).help(names::suggest(text, choices)))
    }
}

type Entry<'a> = (&'a Spanned<DeString<'a>>, &'a Spanned<DeValue<'a>>);

/// The entries of `table`, as the file has them.
fn in_order<'a>(table: &'a DeTable<'a>) -> Vec<Entry<'a>> {
    let entries: Vec<Entry> = table.iter().collect();
    let mut order: Vec<(usize, usize)> = Vec::new();
    for (position, (key, _)) in entries.iter().enumerate() {
        order.push((key.span().start, position));
    }
    order.sort_unstable();
    order.into_iter().map(|(_, position)| entries[position]).collect()
}

/// The offset of each line's end.
struct Lines(Vec<usize>);

impl Lines {
    fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|end| *end < offset) + 1
    }

    fn convert(&self, value: &DeValue, place: Place) -> Result<Node> {
        let value = match value {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Boolean(value) => Value::Bool(*value),
            DeValue::Integer(digits) => {
                Value::Integer(i128::from_str_radix(digits.as_str(), digits.radix()).map_err(|why| place.error(why))?)
            }
            DeValue::Float(digits) => Value::Float(digits.as_str().parse().map_err(|why| place.error(why))?),
            DeValue::Datetime(_) => return Err(place.error("no key takes a date").help("put the value in quotes")),
            DeValue::Array(array) => {
                let mut items: Vec<Node> = Vec::new();
                for item in array.iter() {
                    items.push(
                        self.convert(item.get_ref(), Place { line: self.at(item.span().start), ..place.clone() })?,
                    );
                }
                Value::List(items)
            }
            DeValue::Table(table) => {
                let mut entries: Vec<(String, Node)> = Vec::new();
                for (key, item) in in_order(table) {
                    let (name, line) = (key.get_ref(), self.at(key.span().start));
                    entries.push((name.to_string(), self.convert(item.get_ref(), place.child(name, line))?));
                }
                Value::Table(entries)
            }
        };
        Ok(Node { place, value })
    }
}
