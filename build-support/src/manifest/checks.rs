//! What a library learns and writes before it is compiled: `checks`, `templates` and their `values`.

use std::path::{Component, Path};

use kernwright_probes::Result;

use super::isa::{self, Isa, PORTABLE};
use super::node::{Node, Place, Value};
use super::source::{Gate, OPTION_KEYS, Options};
use super::syntax::names;

/// The keys of a library that this file reads.
pub(super) const KEYS: &[&str] = &["checks", "templates", "values"];
/// A check has at most one of these.
const SUBJECTS: &[&str] =
    &["function", "symbol", "type", "member", "size_of", "align_of", "value_of", "compiles", "links", "code"];
const SETTINGS: &[&str] = &["header", "isa", "language", "link", "when", "target", "feature"];
const MAX_CHECKS: usize = 2000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Configuration {
    pub checks: Vec<Check>,
    pub templates: Vec<Template>,
    /// For templates alone. `None` is a value that is off.
    pub values: Vec<(String, Option<String>)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub name: String,
    pub place: Place,
    pub gate: Gate,
    pub subject: Subject,
    pub headers: Vec<String>,
    pub isa: String,
    pub is_cxx: bool,
    /// Libraries for a check that links.
    pub link: Vec<String>,
    pub options: Options,
}

/// What a check asks, after its headers.
#[derive(Clone, Debug)]
pub(crate) enum Subject {
    /// Only that the headers and the row's flags work.
    Nothing,
    Function(String),
    Symbol(String),
    Type(String),
    Member {
        record: String,
        field: String,
    },
    /// The value of a constant expression.
    Number(String),
    File {
        path: String,
        links: bool,
    },
    Code(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Template {
    /// The path that sources include it by.
    pub name: String,
    pub place: Place,
    /// `None` for a file that lists every value.
    pub input: Option<String>,
}

impl Configuration {
    pub fn read(table: &Node, isas: &[Isa]) -> Result<Self> {
        let mut configuration = Self::default();
        for (name, node) in table.entries_of("checks")? {
            if configuration.checks.len() == MAX_CHECKS {
                return Err(node.error(format!("the limit is {MAX_CHECKS} checks")));
            }
            configuration.checks.push(Check::read(name, node, isas)?);
        }
        for (name, node) in table.entries_of("templates")? {
            let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
            if !is_inside || name.is_empty() || name.contains(char::is_control) {
                return Err(node.error("a template is named as sources include it, such as \"config.h\""));
            }
            let input = if node.value == Value::Bool(true) { None } else { Some(node.path()?) };
            configuration.templates.push(Template { name: name.clone(), place: node.place.clone(), input });
        }
        for (name, node) in table.entries_of("values")? {
            require_macro_name(name, node)?;
            let value = match &node.value {
                Value::Bool(false) => None,
                Value::Bool(true) => Some("1".to_owned()),
                Value::Integer(number) => Some(number.to_string()),
                _ => Some(node.text()?.to_owned()),
            };
            configuration.values.push((name.clone(), value));
        }
        Ok(configuration)
    }
}

fn require_macro_name(name: &str, node: &Node) -> Result<()> {
    if names::is_identifier(name) {
        return Ok(());
    }
    Err(node.error("a macro's name has only ASCII letters, digits and `_`"))
}

impl Check {
    fn read(name: &str, table: &Node, isas: &[Isa]) -> Result<Self> {
        require_macro_name(name, table)?;
        table.only(&[SUBJECTS, SETTINGS, OPTION_KEYS])?;
        let given: Vec<&(String, Node)> =
            table.entries()?.iter().filter(|(key, _)| SUBJECTS.contains(&key.as_str())).collect();
        let subject = match given[..] {
            [(key, node)] => Subject::read(key, node)?,
            [(first, _), (_, second), ..] => {
                return Err(second.error(format!("the check already has `{first}`")).help("make it two checks"));
            }
            [] if table.get("header").is_some() || table.get("isa").is_some() => Subject::Nothing,
            [] => {
                let help = format!("give it `header`, `isa` or one of: {}", SUBJECTS.join(", "));
                return Err(table.error("it checks nothing").help(help));
            }
        };
        let isa = table.text_of("isa")?.unwrap_or_else(|| PORTABLE.to_owned());
        let known = isa::names(isas);
        if !known.contains(&isa.as_str()) {
            return Err(table.error(format!("unknown instruction set {isa:?}")).help(names::suggest(&isa, &known)));
        }
        let is_cxx = match (table.get("language"), &subject) {
            (Some(node), _) => node.choice(&["c", "c++"])? == "c++",
            (None, Subject::File { path, .. }) => [".cc", ".cpp", ".cxx"].iter().any(|end| path.ends_with(end)),
            (None, _) => false,
        };
        Ok(Self {
            name: name.to_owned(),
            place: table.place.clone(),
            gate: Gate::read(table)?,
            subject,
            headers: table.paths_of("header")?,
            isa,
            is_cxx,
            link: table.texts_of("link")?,
            options: Options::read(table)?,
        })
    }
}

impl Subject {
    fn read(key: &str, node: &Node) -> Result<Self> {
        let text = node.text()?.to_owned();
        if matches!(key, "function" | "symbol") && !text.split("::").all(names::is_identifier) {
            return Err(node.error(format!("{text:?} is not a name")));
        }
        Ok(match key {
            "function" => Self::Function(text),
            "symbol" => Self::Symbol(text),
            "type" => Self::Type(text),
            "size_of" => Self::Number(format!("sizeof({text})")),
            "align_of" => Self::Number(format!("KERNWRIGHT_ALIGN_OF({text})")),
            "value_of" => Self::Number(text),
            "compiles" | "links" => Self::File { path: node.path()?, links: key == "links" },
            "code" => Self::Code(text),
            "member" => match text.split_once('.') {
                Some((record, field)) => Self::Member { record: record.to_owned(), field: field.to_owned() },
                None => return Err(node.error("expected a type and its field, such as \"struct stat.st_mtim\"")),
            },
            _ => unreachable!("`{key}` is one of the subjects"),
        })
    }
}
