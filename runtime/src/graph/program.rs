//! A program: buffers and kernel calls, as a plain value and as a file.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use super::files;
use crate::error::error;
use crate::{Element, Result};

/// The version of the file format that this release writes, and the newest that it reads.
const VERSION: u64 = 1;
/// The size of the largest program file. Weights are in a file of their own.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// Buffers, and the kernel calls that act on them in order. Nothing is checked until a
/// [`Runner`](crate::Runner) finalises it.
///
/// ```
/// use kernwright_runtime::{Program, view};
///
/// let mut program = Program::new();
/// program.input::<f32>("x", 64).constant::<f32>("weights", 32).output::<f32>("y", 1);
/// program.node("score", "dot").on("opencl:0").arg("x", view("x", 32, 32)).arg("y", "weights").arg("return", "y");
/// assert_eq!(Program::from_json(program.to_json()?.as_bytes())?, program);
/// # Ok::<(), kernwright_runtime::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    version: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    weights: Option<PathBuf>,
    pub(super) buffers: Vec<Declaration>,
    pub(super) nodes: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Declaration {
    pub name: String,
    #[serde(default)]
    pub role: Role,
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub element: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub length: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    Input,
    Output,
    Constant,
    #[default]
    Temporary,
    Scratch,
    Packed,
}

/// One kernel call in a [`Program`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    pub(super) name: String,
    pub(super) kernel: String,
    #[serde(default = "cpu")]
    pub(super) device: String,
    #[serde(deserialize_with = "each_name_once")]
    pub(super) arguments: BTreeMap<String, Operand>,
}

fn cpu() -> String {
    "cpu".to_owned()
}

/// An argument of a [`Node`]. Numbers and buffers' names convert to it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Operand {
    /// A number for an integer or a float parameter, or 0 or 1 for a `bool`.
    Integer(i128),
    /// A number for a float parameter.
    Float(f64),
    /// A whole buffer.
    Buffer(String),
    /// Part of a buffer.
    View {
        /// The buffer's name.
        buffer: String,
        /// The first element.
        offset: u64,
        /// The number of elements.
        length: u64,
    },
}

/// The `length` elements of `buffer` from `offset` on.
pub fn view(buffer: impl Into<String>, offset: usize, length: usize) -> Operand {
    Operand::View { buffer: buffer.into(), offset: offset as u64, length: length as u64 }
}

impl Default for Program {
    fn default() -> Self {
        Self::new()
    }
}

impl Program {
    /// An empty program.
    pub fn new() -> Self {
        Self { version: VERSION, weights: None, buffers: Vec::new(), nodes: Vec::new() }
    }

    /// Declares a buffer that the caller fills and nodes only read.
    pub fn input<T: Element>(&mut self, name: impl Into<String>, length: usize) -> &mut Self {
        self.declare::<T>(name.into(), Role::Input, length)
    }

    /// Declares a buffer that starts each run as zeros, and that the caller reads afterwards.
    pub fn output<T: Element>(&mut self, name: impl Into<String>, length: usize) -> &mut Self {
        self.declare::<T>(name.into(), Role::Output, length)
    }

    /// Declares a buffer that holds the weights' tensor of the same name, and that nodes only read.
    pub fn constant<T: Element>(&mut self, name: impl Into<String>, length: usize) -> &mut Self {
        self.declare::<T>(name.into(), Role::Constant, length)
    }

    /// Declares a buffer that starts each run as zeros, and whose memory is reused after its last use.
    pub fn temporary<T: Element>(&mut self, name: impl Into<String>, length: usize) -> &mut Self {
        self.declare::<T>(name.into(), Role::Temporary, length)
    }

    /// Declares a temporary that starts with any contents, for kernels that write all of it before it is read.
    pub fn scratch<T: Element>(&mut self, name: impl Into<String>, length: usize) -> &mut Self {
        self.declare::<T>(name.into(), Role::Scratch, length)
    }

    /// Declares a packed value, which one node returns. If that node reads only constants, it runs once.
    pub fn packed(&mut self, name: impl Into<String>) -> &mut Self {
        self.buffers.push(Declaration { name: name.into(), role: Role::Packed, element: None, length: None });
        self
    }

    fn declare<T: Element>(&mut self, name: String, role: Role, length: usize) -> &mut Self {
        let (element, length) = (Some(T::TYPE.name.to_owned()), Some(length as u64));
        self.buffers.push(Declaration { name, role, element, length });
        self
    }

    /// Adds a call of `kernel` on the CPU, after all earlier nodes.
    pub fn node(&mut self, name: impl Into<String>, kernel: impl Into<String>) -> &mut Node {
        let index = self.nodes.len();
        self.nodes.push(Node { name: name.into(), kernel: kernel.into(), device: cpu(), arguments: BTreeMap::new() });
        &mut self.nodes[index]
    }

    /// Names the safetensors file that holds the constants, relative to the program file's folder.
    pub fn set_weights(&mut self, path: impl Into<PathBuf>) -> &mut Self {
        self.weights = Some(path.into());
        self
    }

    /// The file that holds the constants, relative to the program file's folder.
    pub fn weights(&self) -> Option<&Path> {
        self.weights.as_deref()
    }

    /// Reads a program file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_json(&files::read(path, MAX_FILE_BYTES)?).map_err(|error| error.within(path.display()))
    }

    /// Writes a program file.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        files::write(path.as_ref(), self.to_json()?.as_bytes())
    }

    /// Parses the contents of a program file.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(expecting = "a program")]
        struct Versioned {
            version: u64,
        }
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        // A cut inside a number is not reported as the end of the text, so a digit is tried there.
        let is_cut_in_number = || {
            let completed = serde_json::from_slice::<serde::de::IgnoredAny>(&[json, b"0"].concat());
            completed.is_err_and(|cause| cause.is_eof())
        };
        let explain = |cause: serde_json::Error| match cause.is_eof() || is_cut_in_number() {
            true => error!(Invalid, "the program is truncated: {cause}"),
            false => error!(Invalid, "this is not a valid program: {cause}"),
        };
        // The version comes first, so that a newer file is not blamed for its new keys.
        match serde_json::from_slice::<Versioned>(json).map_err(explain)?.version {
            VERSION => serde_json::from_slice(json).map_err(explain),
            version => {
                Err(error!(Invalid, "the program has version {version}, and this runner reads version {VERSION}"))
            }
        }
    }

    /// The contents of a program file.
    pub fn to_json(&self) -> Result<String> {
        let json = serde_json::to_string_pretty(self);
        json.map(|json| json + "\n").map_err(|cause| error!(Invalid, "the program cannot be saved: {cause}"))
    }
}

impl Node {
    /// Places the call on a device: `cpu`, `opencl:0`, `cuda:1`, or a name given to the runner.
    pub fn on(&mut self, device: impl Into<String>) -> &mut Self {
        self.device = device.into();
        self
    }

    /// Sets the argument that the signature calls `name`. The result is called `return`.
    pub fn arg(&mut self, name: impl Into<String>, value: impl Into<Operand>) -> &mut Self {
        self.arguments.insert(name.into(), value.into());
        self
    }
}

macro_rules! operand_from {
    ($($($from:ty),* => |$value:ident| $operand:expr;)*) => {$($(
        impl From<$from> for Operand {
            fn from($value: $from) -> Self {
                $operand
            }
        }
    )*)*};
}

operand_from! {
    bool, u8, u16, u32, u64, i8, i16, i32, i64 => |value| Self::Integer(value.into());
    usize, isize => |value| Self::Integer(value as i128);
    f32 => |value| Self::Float(value.into());
    f64 => |value| Self::Float(value);
    &str, &String => |name| Self::Buffer(name.to_owned());
    String => |name| Self::Buffer(name);
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct View {
    buffer: String,
    offset: u64,
    length: u64,
}

impl Serialize for Operand {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Integer(value) => to.serialize_i128(value),
            Self::Float(value) if value.is_finite() => to.serialize_f64(value),
            Self::Float(value) => Err(serde::ser::Error::custom(format!("JSON cannot hold the argument {value}"))),
            Self::Buffer(ref name) => to.serialize_str(name),
            Self::View { ref buffer, offset, length } => View { buffer: buffer.clone(), offset, length }.serialize(to),
        }
    }
}

// By hand, since a derived untagged enum cannot say what is wrong with a view.
impl<'de> Deserialize<'de> for Operand {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Any;
        impl<'de> Visitor<'de> for Any {
            type Value = Operand;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number, a buffer's name or a view")
            }

            fn visit_u64<E>(self, value: u64) -> Result<Operand, E> {
                Ok(value.into())
            }

            fn visit_i64<E>(self, value: i64) -> Result<Operand, E> {
                Ok(value.into())
            }

            fn visit_f64<E>(self, value: f64) -> Result<Operand, E> {
                Ok(value.into())
            }

            fn visit_str<E>(self, name: &str) -> Result<Operand, E> {
                Ok(name.into())
            }

            fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Operand, M::Error> {
                let View { buffer, offset, length } = View::deserialize(de::value::MapAccessDeserializer::new(map))?;
                Ok(Operand::View { buffer, offset, length })
            }
        }
        from.deserialize_any(Any)
    }
}

/// A plain map would keep the last of two arguments with one name, and say nothing.
fn each_name_once<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, Operand>, D::Error> {
    struct Arguments;
    impl<'de> Visitor<'de> for Arguments {
        type Value = BTreeMap<String, Operand>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("arguments by name")
        }

        fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
            let mut arguments = BTreeMap::new();
            while let Some(name) = map.next_key()? {
                if arguments.contains_key(&name) {
                    return Err(de::Error::custom(format!("the argument `{name}` is given twice")));
                }
                arguments.insert(name, map.next_value()?);
            }
            Ok(arguments)
        }
    }
    from.deserialize_map(Arguments)
}
