//! The one error type.

use std::fmt;

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A library, driver, device or kernel is not there.
    Missing,
    /// A call into the driver failed.
    Driver {
        /// The function, such as `clCreateBuffer`.
        call: &'static str,
        /// What it returned.
        code: i32,
    },
    /// The driver could not compile or load a kernel.
    Build {
        /// The driver's build log.
        log: String,
    },
    /// An argument, a program or a kernel's definition disagrees with what was declared.
    Invalid,
    /// The arguments are right, but no case of the kernel's device code takes them.
    Unsupported,
    /// A limit on size was passed, or memory ran out.
    TooLarge,
    /// A file could not be read or written, or a thread could not start.
    Io,
}

/// A failure, with a message for people and a [kind](Self::kind) for programs.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

impl Error {
    /// An error of the kind [`ErrorKind::Invalid`], for a function that checks a launch's arguments itself.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new((kind, message.into())))
    }

    /// Says where the failure happened.
    pub(crate) fn within(mut self, place: impl fmt::Display) -> Self {
        self.0.1 = format!("{place}: {}", self.0.1);
        self
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)?;
        match self.kind() {
            ErrorKind::Build { log } if !log.is_empty() => write!(f, "\n{log}"),
            _ => Ok(()),
        }
    }
}

// `main` and `unwrap` print this form, and a build log is unreadable once escaped.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Makes an error of the named kind from a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)*) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)*))
    };
}
pub(crate) use error;
