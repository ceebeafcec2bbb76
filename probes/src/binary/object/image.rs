//! A file's bytes, whose fields are read and written with their bounds checked.

use std::borrow::Cow;

use crate::binary::{number, text_at};

/// It is copied at the first change.
pub(super) struct Image<'a> {
    pub bytes: Cow<'a, [u8]>,
    pub big_endian: bool,
}

impl<'a> Image<'a> {
    pub fn little_endian(bytes: &'a [u8]) -> Self {
        Self { bytes: Cow::Borrowed(bytes), big_endian: false }
    }

    pub fn slice(&self, offset: usize, length: usize) -> Option<&[u8]> {
        self.bytes.get(offset..)?.get(..length)
    }

    /// A field of `width` bytes. No offset or count in a real object is past 32 bits, so sums of them cannot overflow.
    pub fn get(&self, offset: usize, width: usize) -> Option<usize> {
        u32::try_from(number(&self.bytes, offset, width, self.big_endian)?).ok().map(|value| value as usize)
    }

    /// A name in a field of `width` bytes, which ends with a NUL only if it is shorter.
    pub fn short_name(&self, offset: usize, width: usize) -> Option<String> {
        text_at(&[self.slice(offset, width)?, &[0]].concat(), 0)
    }

    pub fn set(&mut self, offset: usize, width: usize, value: usize) -> Option<()> {
        let mut field = (value as u64).to_le_bytes()[..width].to_vec();
        if self.big_endian {
            field.reverse();
        }
        self.put(offset, &field)
    }

    pub fn set_short_name(&mut self, offset: usize, width: usize, name: &str) -> Option<()> {
        let padding = vec![0; width.checked_sub(name.len())?];
        self.put(offset, &[name.as_bytes(), &padding].concat())
    }

    pub fn put(&mut self, offset: usize, bytes: &[u8]) -> Option<()> {
        self.bytes.to_mut().get_mut(offset..)?.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(())
    }

    /// Adds `bytes` to the end of the file, and returns where they start.
    pub fn append(&mut self, bytes: &[u8]) -> usize {
        let start = self.bytes.len();
        self.bytes.to_mut().extend_from_slice(bytes);
        start
    }
}

/// A table of strings that each end in NUL.
pub(super) struct Strings(pub Vec<u8>);

impl Strings {
    pub fn at(&self, offset: usize) -> Option<String> {
        // A mangled name has no limit to its length.
        Some(std::ffi::CStr::from_bytes_until_nul(self.0.get(offset..)?).ok()?.to_string_lossy().into_owned())
    }

    pub fn add(&mut self, name: &str) -> usize {
        let offset = self.0.len();
        self.0.extend_from_slice(name.as_bytes());
        self.0.push(0);
        offset
    }
}
