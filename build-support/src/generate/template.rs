//! Configuration headers, from the templates of CMake, Meson and autoconf.

use crate::manifest::syntax::names;

/// What a template can name.
#[derive(Clone, Debug)]
pub(crate) struct Setting {
    pub name: String,
    /// `None` for a check that does not hold, or a value that is off.
    pub value: Option<String>,
    /// Whether the compiler's command line defines it too.
    pub is_macro: bool,
}

/// A name that a template uses and nothing gives.
#[derive(Debug, PartialEq)]
pub(crate) struct Unknown {
    pub line: usize,
    pub name: String,
}

struct Writer<'a> {
    settings: std::collections::HashMap<&'a str, &'a Setting>,
    is_nasm: bool,
    /// Whether `#undef NAME` asks for a definition. In CMake's and Meson's templates it means what it says.
    is_autoconf: bool,
}

fn is_nasm(name: &str) -> bool {
    name.ends_with(".asm") || name.ends_with(".nasm")
}

/// The file `name` with every setting in it. NASM has no `%if` for what is undefined, so there those are 0.
pub(crate) fn listing(name: &str, settings: &[Setting]) -> String {
    let mut text = String::new();
    for Setting { name: setting, value, .. } in settings {
        text += &match (is_nasm(name), value) {
            (true, value) => format!("%define {setting} {}\n", value.as_deref().unwrap_or("0")),
            (false, Some(value)) => format!("#define {setting} {value}\n"),
            (false, None) => format!("/* #undef {setting} */\n"),
        };
    }
    text
}

/// The file `name`, from its template. Of two settings with one name, the later counts.
pub(crate) fn fill(name: &str, template: &str, settings: &[Setting]) -> Result<String, Unknown> {
    let writer = Writer {
        settings: settings.iter().map(|setting| (setting.name.as_str(), setting)).collect(),
        is_nasm: is_nasm(name),
        is_autoconf: !template.contains("cmakedefine") && !template.contains("mesondefine"),
    };
    // A compiler ends a line at a carriage return alone too.
    let template = template.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut text = String::new();
    for (index, line) in template.lines().enumerate() {
        text += &writer.line(line).map_err(|name| Unknown { line: index + 1, name })?;
        text.push('\n');
    }
    Ok(text)
}

/// The first word of `text`, and what follows it.
fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}

/// As CMake's `if` judges a value.
fn is_true(value: &str) -> bool {
    let value = value.to_ascii_uppercase();
    !["", "0", "OFF", "NO", "FALSE", "N", "IGNORE"].contains(&value.as_str()) && !value.ends_with("NOTFOUND")
}

impl Writer<'_> {
    /// The error is a name that is not known.
    fn line(&self, line: &str) -> Result<String, String> {
        let Some(directive) = line.trim_start().strip_prefix(['#', '%']) else { return self.substitute(line, false) };
        let (keyword, rest) = first_word(directive);
        let (name, rest) = first_word(rest);
        let setting = self.settings.get(name);
        let value = setting.and_then(|setting| setting.value.as_deref());
        let definition = match keyword {
            "cmakedefine" if value.is_some_and(is_true) => Some(self.substitute(rest.trim(), true)?),
            "cmakedefine" => None,
            "cmakedefine01" => Some(u8::from(value.is_some_and(is_true)).to_string()),
            "mesondefine" => value.map(str::to_owned),
            "undef" if self.is_autoconf && setting.is_some() && rest.trim().is_empty() => value.map(str::to_owned),
            _ => return self.substitute(line, false),
        };
        Ok(match (definition, self.is_nasm) {
            (None, true) => format!("; %undef {name}"),
            (None, false) => format!("/* #undef {name} */"),
            (Some(definition), true) => format!("%define {name} {definition}").trim_end().to_owned(),
            (Some(definition), false) => {
                let line = format!("#define {name} {definition}").trim_end().to_owned();
                // A second, different definition would draw a warning.
                let differs = setting.is_some_and(|it| it.is_macro) && value.is_some_and(|given| given != definition);
                if differs { format!("#undef {name}\n{line}") } else { line }
            }
        })
    }

    /// Replaces `@NAME@` and `${NAME}`. The second is also shell, so it must be known only in a `#cmakedefine`.
    fn substitute(&self, mut rest: &str, is_cmake: bool) -> Result<String, String> {
        let mut text = String::new();
        while let Some(start) = rest.find(['@', '$']) {
            text += &rest[..start];
            rest = &rest[start..];
            let (open, close) = if rest.starts_with("${") { ("${", '}') } else { ("@", '@') };
            let inside = rest.strip_prefix(open).unwrap_or("");
            let end = inside.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(inside.len());
            let name = &inside[..end];
            let is_closed = names::is_identifier(name) && inside[end..].starts_with(close);
            match self.settings.get(name).filter(|_| is_closed) {
                Some(setting) => {
                    text += setting.value.as_deref().unwrap_or("0");
                    rest = &inside[end + 1..];
                }
                None if is_closed && (close == '@' || is_cmake) => return Err(name.to_owned()),
                None => {
                    text += &rest[..1];
                    rest = &rest[1..];
                }
            }
        }
        Ok(text + rest)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn settings() -> Vec<Setting> {
        let rows =
            [("YES", Some("1"), true), ("NO", None, true), ("ZERO", Some("0"), false), ("TEXT", Some("@NO@"), false)];
        let setting = |(name, value, is_macro): (&str, Option<&str>, bool)| Setting {
            name: name.to_owned(),
            value: value.map(str::to_owned),
            is_macro,
        };
        rows.map(setting).to_vec()
    }

    #[test]
    fn each_kind_of_line_is_filled() {
        for (name, template, expected) in [
            ("a.h", "#cmakedefine YES 1", "#define YES 1"),
            ("a.h", "#cmakedefine YES", "#undef YES\n#define YES"),
            ("a.h", "#  cmakedefine TEXT \"${TEXT}\"", "#define TEXT \"@NO@\""),
            ("a.h", "#cmakedefine ZERO", "/* #undef ZERO */"),
            ("a.h", "#cmakedefine OTHER @OTHER@", "/* #undef OTHER */"),
            ("a.h", "#cmakedefine01 NO\n#undef YES", "#define NO 0\n#undef YES"),
            ("a.h", "#mesondefine ZERO\n#mesondefine NO", "#define ZERO 0\n/* #undef NO */"),
            ("a.h", "# undef YES\n#undef NO\n#undef const", "#define YES 1\n/* #undef NO */\n#undef const"),
            ("a.h", "#if @YES@@NO@ // me@a.org, ${HOME} $", "#if 10 // me@a.org, ${HOME} $"),
            ("a.asm", "%cmakedefine01 YES\n#mesondefine NO", "%define YES 1\n; %undef NO"),
        ] {
            assert_eq!(fill(name, template, &settings()), Ok(format!("{expected}\n")));
        }
        assert_eq!(fill("a.h", "\n@OTHER@", &settings()), Err(Unknown { line: 2, name: "OTHER".to_owned() }));
        assert_eq!(listing("a.asm", &settings()[..2]), "%define YES 1\n%define NO 0\n");
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(300))]

        #[test]
        fn a_template_gives_the_same_however_it_is_saved(text in "((#cmakedefine |#undef |YES|NO|[@$é{} ]){0,6}\n){0,4}x") {
            for end in ["\r\n", "\r"] {
                let saved = format!("\u{feff}{}{end}", text.replace('\n', end));
                prop_assert_eq!(fill("a.h", &saved, &settings()), fill("a.h", &text, &settings()));
            }
        }
    }
}
