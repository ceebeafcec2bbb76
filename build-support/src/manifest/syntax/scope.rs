//! The names that a kernel's lengths and conditions may use, and what each stands for.

use super::condition::Condition;
use super::expr::Expr;
use super::number::Class;
use super::signature::{Argument, Kind, Slice};
use super::types::Type;
use super::{Parsed, names};

pub(crate) struct Scope<'a> {
    pub arguments: &'a [Argument],
    pub types: &'a [Type],
    /// The integers and slices that become [`Expr::Signed`].
    pub signed: &'a [String],
}

impl<'a> Scope<'a> {
    pub fn argument(&self, name: &str) -> Parsed<&'a Argument> {
        self.arguments.iter().find(|argument| argument.name == name).ok_or_else(|| {
            let known: Vec<&str> = self.arguments.iter().map(|argument| argument.name.as_str()).collect();
            format!("`{name}` is not an argument; {}", names::suggest(name, &known))
        })
    }

    /// The type of a value such as `n` or `params.rows`.
    pub fn type_of(&self, path: &str) -> Parsed<&'a Type> {
        let mut steps = path.split('.');
        let name = steps.next().unwrap_or(path);
        let mut found = match &self.argument(name)?.kind {
            Kind::Value(value) => value,
            Kind::Slice(slice @ Slice { is_single: true, is_optional: false, is_uninit: false, .. })
                if name != path =>
            {
                &slice.element
            }
            Kind::Slice(_) if name != path => {
                return Err(format!("only the fields of a struct or of `&Struct` can be named, not those of `{name}`"));
            }
            _ => return Err(format!("`{name}` is not an integer; the elements of an integer slice are `name[..]`")),
        };
        for step in steps {
            let field = found.fields().iter().find(|field| field.name == step && field.counts.is_empty());
            found = &field
                .ok_or_else(|| {
                    let known: Vec<&str> = found.fields().iter().map(|field| field.name.as_str()).collect();
                    format!("`{}` has no number `{step}`; {}", found.name, names::suggest(step, &known))
                })?
                .element;
        }
        Ok(found)
    }

    fn slice(&self, name: &str) -> Parsed<&'a Slice> {
        self.argument(name)?.slice().ok_or_else(|| format!("`{name}` is not a slice or a reference"))
    }

    /// Checks a length, which no slice's elements may decide.
    pub fn resolve_length(&self, length: &mut Expr) -> Parsed<()> {
        match length.all().into_iter().find(|part| matches!(part, Expr::Each(_))) {
            Some(each) => Err(format!("a length cannot use `{each}`")),
            None => self.resolve_expr(length),
        }
    }

    /// Checks the names in `condition`, looks up its constants, and marks what is signed.
    pub fn resolve(&self, condition: &mut Condition) -> Parsed<()> {
        let first = condition.slice();
        if condition.exprs().iter().any(|expr| matches!(expr, Expr::Each(name) if first != Some(name))) {
            return Err("a condition can speak of the elements of one slice only".to_owned());
        }
        if first.is_some() && condition.simple_parts().iter().any(|part| part.address() == first) {
            return Err("the elements of a slice and its address need a condition each".to_owned());
        }
        match condition {
            Condition::Compare(left, _, right) => {
                self.resolve_expr(left)?;
                self.resolve_expr(right)?;
            }
            Condition::Flag(name, _) => {
                if !self.type_of(&name.to_string())?.is(Class::Bool) {
                    return Err(format!("`{name}` is not a `bool`; compare it, as in `{name} != 0`"));
                }
            }
            Condition::Present(name, _) => {
                if !self.slice(name)?.is_optional {
                    return Err(format!("`{name}` is not an `Option`"));
                }
            }
            Condition::Aligned(name, _) => _ = self.slice(name)?,
            Condition::All(list) | Condition::Any(list) => list.iter_mut().try_for_each(|part| self.resolve(part))?,
        }
        Ok(())
    }

    fn resolve_expr(&self, expr: &mut Expr) -> Parsed<()> {
        let mut is_signed = false;
        match expr {
            Expr::Literal(_) | Expr::Signed(_) => {}
            Expr::Name(name) => {
                let found = self.type_of(name)?;
                if found.number().is_none_or(|number| number.is_float()) {
                    return Err(format!("`{name}` is `{}`, but lengths and conditions are of integers", found.name));
                }
                is_signed = self.signed.contains(name) || found.values().iter().any(|(_, value)| *value < 0);
            }
            Expr::Each(name) => {
                let slice = self.slice(name)?;
                if !slice.element.is_integer() || slice.is_single || slice.is_uninit {
                    return Err(format!("`{name}` is not a slice of integers, so `{name}[..]` cannot be compared"));
                }
                is_signed = self.signed.contains(name);
            }
            Expr::Constant(path, value) => *value = self.constant(path)?,
            Expr::Negative(inner) => self.resolve_expr(inner)?,
            Expr::Abs(inner) => {
                let signed: Vec<String> = inner.names().into_iter().map(str::to_owned).collect();
                Scope { signed: &signed, ..*self }.resolve_expr(inner)?;
            }
            Expr::Binary(left, _, right) | Expr::Method(left, _, right) => {
                self.resolve_expr(left)?;
                self.resolve_expr(right)?;
            }
            Expr::If(condition, chosen, other) => {
                if condition.simple_parts().iter().any(|part| part.address().is_some()) {
                    return Err("an `if` depends only on numbers, not on `aligned` or `is_some`".to_owned());
                }
                self.resolve(condition)?;
                self.resolve_expr(chosen)?;
                self.resolve_expr(other)?;
            }
        }
        if is_signed {
            *expr = Expr::Signed(expr.clone().into());
        }
        Ok(())
    }

    fn constant(&self, path: &str) -> Parsed<i64> {
        let (name, wanted) = path.split_once("::").expect("a constant that was parsed");
        let declared = Type::named(name, self.types)?;
        let found = declared.values().iter().find(|(name, _)| name == wanted);
        found.map(|(_, value)| *value).ok_or_else(|| {
            let known: Vec<&str> = declared.values().iter().map(|(name, _)| name.as_str()).collect();
            format!("`{name}` has no value `{wanted}`; {}", names::suggest(wanted, &known))
        })
    }
}
