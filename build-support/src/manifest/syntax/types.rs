//! The type of an argument, an element or a field: a number, or what a `[type.*]` declares.

use std::ops::Deref;
use std::sync::Arc;

use super::number::{self, Class, Number};
use super::{Parsed, names};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Type(Arc<Definition>);

#[derive(Debug, PartialEq)]
pub(crate) struct Definition {
    pub name: String,
    pub doc: Option<String>,
    /// Its name in native sources, if the manifest gives one.
    pub c: Option<String>,
    /// The path of the crate's own type, which then stands in place of a generated one.
    pub rust: Option<String>,
    pub form: Form,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Form {
    Number(Number),
    Enum { repr: Number, values: Vec<(String, i64)> },
    Struct(Vec<Field>),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Field {
    pub name: String,
    pub element: Type,
    /// The lengths of an array, outermost first. Empty for one value.
    pub counts: Vec<usize>,
}

impl Deref for Type {
    type Target = Definition;

    fn deref(&self) -> &Definition {
        &self.0
    }
}

impl From<Definition> for Type {
    fn from(definition: Definition) -> Self {
        Self(Arc::new(definition))
    }
}

impl From<Number> for Type {
    fn from(number: Number) -> Self {
        Definition { name: number.rust.to_owned(), doc: None, c: None, rust: None, form: Form::Number(number) }.into()
    }
}

impl Type {
    /// The number, or the one of `declared`, that has this name.
    pub fn named(name: &str, declared: &[Self]) -> Parsed<Self> {
        if let Some(found) = declared.iter().find(|known| known.name == name) {
            return Ok(found.clone());
        }
        if let Some(number) = Number::named(name) {
            return Ok(number.into());
        }
        if let Some(rust) = Number::translate(name) {
            return Err(format!("`{name}` is C; did you mean `{rust}`?"));
        }
        let mut known: Vec<&str> = declared.iter().map(|known| known.name.as_str()).collect();
        known.extend(number::ALL.map(|number| number.rust));
        let next_step = match name {
            "Vec" | "Box" => "pass a slice, such as `&[f32; n]`".to_owned(),
            "str" | "String" | "CStr" => "pass text as bytes, `&[u8; n]`".to_owned(),
            "u128" | "i128" => "pass two `u64`".to_owned(),
            "c_void" | "void" => "only a raw pointer can point to it".to_owned(),
            _ if names::nearest(name, &known).is_some_and(|(_, is_near)| is_near) => names::suggest(name, &known),
            _ if name.starts_with(char::is_uppercase) => {
                format!("declare a struct or an enum as `[type.{name}]`, or write a family's parameter as `{{{name}}}`")
            }
            _ => names::suggest(name, &known),
        };
        Err(format!("`{name}` is neither a number type nor a `[type.*]`; {next_step}"))
    }

    /// The number that it is, or that an enum is stored as.
    pub fn number(&self) -> Option<Number> {
        match self.form {
            Form::Number(number) | Form::Enum { repr: number, .. } => Some(number),
            Form::Struct(_) => None,
        }
    }

    pub fn fields(&self) -> &[Field] {
        if let Form::Struct(fields) = &self.form { fields } else { &[] }
    }

    /// The names and values of an enum.
    pub fn values(&self) -> &[(String, i64)] {
        if let Form::Enum { values, .. } = &self.form { values } else { &[] }
    }

    pub fn is_struct(&self) -> bool {
        matches!(self.form, Form::Struct(_))
    }

    pub fn is_enum(&self) -> bool {
        matches!(self.form, Form::Enum { .. })
    }

    pub fn is(&self, class: Class) -> bool {
        matches!(self.form, Form::Number(number) if number.class == class)
    }

    pub fn is_integer(&self) -> bool {
        self.is(Class::Unsigned) || self.is(Class::Signed)
    }

    /// Whether some patterns of its bits are not values, so that what native code writes must be checked.
    pub fn is_restricted(&self) -> bool {
        self.parts().iter().any(|part| part.is_enum() || part.is(Class::Bool))
    }

    /// The types within it, each once and before any that holds it, and then itself.
    pub fn parts(&self) -> Vec<Self> {
        let mut parts: Vec<Self> = Vec::new();
        self.add_parts(&mut parts);
        parts
    }

    /// Adds those of its [`parts`](Self::parts) that `parts` lacks.
    pub fn add_parts(&self, parts: &mut Vec<Self>) {
        if parts.iter().any(|part| part.name == self.name) {
            return;
        }
        for field in self.fields() {
            field.element.add_parts(parts);
        }
        parts.push(self.clone());
    }
}

impl Field {
    /// How many values of `element` it holds.
    pub fn count(&self) -> usize {
        self.counts.iter().product()
    }
}
