//! Reads and writes safetensors files one tensor at a time, so that no second copy of the data is ever held.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::files;
use crate::element::{Number, Type};
use crate::error::{Error, Result, error};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// What a header says of one tensor.
#[derive(Clone)]
pub(super) struct Header {
    pub name: String,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: usize,
}

impl Header {
    /// One dimension of `element`s. Structs are stored as their bytes.
    pub fn flat(name: String, element: Type, bytes: usize) -> Self {
        let dtype = dtype(element);
        Self { name, dtype, shape: vec![bytes / (dtype.bitsize() / 8)], bytes }
    }

    /// Whether the tensor can be read as `element`s.
    pub fn check_type(&self, element: Type) -> Result<()> {
        let (name, wanted) = (&self.name, dtype(element));
        // A kernel that takes `u16` asks for bits.
        let is_bits = wanted == Dtype::U16 && matches!(self.dtype, Dtype::F16 | Dtype::BF16);
        if self.dtype != wanted && !is_bits {
            return Err(error!(Invalid, "the tensor `{name}` is {}, but {} needs {wanted}", self.dtype, element.name));
        }
        if self.bytes % element.size != 0 {
            return Err(error!(Invalid, "the tensor `{name}` is not a whole number of {} elements", element.name));
        }
        Ok(())
    }

    /// Whether the tensor matches a buffer.
    pub fn check(&self, element: Type, bytes: usize) -> Result<()> {
        self.check_type(element)?;
        if self.bytes != bytes {
            let (name, found, wanted) = (&self.name, self.bytes / element.size, bytes / element.size);
            return Err(error!(Invalid, "the tensor `{name}` has {found} elements, but the program declares {wanted}"));
        }
        Ok(())
    }
}

/// The data of a file's tensors, which follow each other in the order of their headers.
pub(super) struct Reader<'a>(Box<dyn Read + 'a>);

impl<'a> Reader<'a> {
    /// Opens a file of at most `limit` bytes. Unlike later errors, these name it.
    pub fn open(path: &Path, limit: u64) -> Result<(Vec<Header>, Self)> {
        let (file, length) = files::open(path, limit)?;
        let (headers, reader) =
            Self::new(BufReader::new(file), length).map_err(|error| error.within(path.display()))?;
        if headers.iter().map(|header| header.bytes as u64).sum::<u64>() > limit {
            return Err(files::too_large(path, limit));
        }
        Ok((headers, reader))
    }

    /// `length` is that of the whole of `source`, unless it is a pipe.
    pub fn new(source: impl Read + 'a, length: Option<u64>) -> Result<(Vec<Header>, Self)> {
        let (mut reader, mut prefix) = (Self(Box::new(source)), [0; 8]);
        reader.fill(&mut prefix)?;
        let header_bytes = u64::from_le_bytes(prefix);
        if header_bytes > MAX_HEADER_BYTES.min(length.unwrap_or(u64::MAX)) {
            return Err(malformed("its header is too long"));
        }
        let mut header = crate::host::zeros(header_bytes as usize)?;
        reader.fill(&mut header)?;
        let metadata: Metadata = serde_json::from_slice(&header).map_err(malformed)?;
        let promised = (metadata.data_len() as u64).checked_add(8 + header_bytes);
        if length.is_some() && promised != length {
            return Err(malformed("its header gives it another length"));
        }
        let mut tensors: Vec<(String, &TensorInfo)> = metadata.tensors().into_iter().collect();
        tensors.sort_by_key(|(_, info)| info.data_offsets);
        let header = |(name, info): (String, &TensorInfo)| {
            let (start, end) = info.data_offsets;
            Header { name, dtype: info.dtype, shape: info.shape.clone(), bytes: end - start }
        };
        Ok((tensors.into_iter().map(header).collect(), reader))
    }

    /// Reads the next bytes of `tensor`.
    pub fn read(&mut self, tensor: &Header, to: &mut [u8]) -> Result<()> {
        let outcome = self.fill(to);
        if tensor.dtype == Dtype::BOOL {
            Type::BOOL.make_valid(to);
        }
        outcome
    }

    pub fn skip(&mut self, tensor: &Header) -> Result<()> {
        let bytes = tensor.bytes as u64;
        if io::copy(&mut self.0.by_ref().take(bytes), &mut io::sink()).map_err(unreadable)? < bytes {
            return Err(unreadable(io::ErrorKind::UnexpectedEof.into()));
        }
        Ok(())
    }

    fn fill(&mut self, to: &mut [u8]) -> Result<()> {
        self.0.read_exact(to).map_err(unreadable)
    }
}

pub(super) fn write(path: &Path, mut tensors: Vec<(Header, &[u8])>) -> Result<()> {
    // The widest first keeps each one aligned.
    tensors.sort_by(|(one, _), (other, _)| other.dtype.cmp(&one.dtype).then(one.name.cmp(&other.name)));
    let (mut infos, mut start) = (Vec::new(), 0);
    for (Header { name, dtype, shape, bytes }, _) in &tensors {
        infos.push((
            name.clone(),
            TensorInfo { dtype: *dtype, shape: shape.clone(), data_offsets: (start, start + bytes) },
        ));
        start += bytes;
    }
    let unsaved = |cause: &dyn Display| error!(Invalid, "the tensors cannot be saved: {cause}");
    let metadata = Metadata::new(None, infos).map_err(|cause| unsaved(&cause))?;
    let mut header = serde_json::to_vec(&metadata).map_err(|cause| unsaved(&cause))?;
    header.resize(header.len().next_multiple_of(8), b' ');

    let write = || -> io::Result<()> {
        let mut file = BufWriter::new(File::create(path)?);
        file.write_all(&(header.len() as u64).to_le_bytes())?;
        file.write_all(&header)?;
        for (_, data) in &tensors {
            file.write_all(data)?;
        }
        file.flush()
    };
    write().map_err(|cause| files::unwritable(path, cause))
}

fn malformed(cause: impl Display) -> Error {
    error!(Invalid, "this is truncated or is no safetensors file: {cause}")
}

fn unreadable(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => malformed("it ends early"),
        _ => error!(Io, "cannot read it: {cause}"),
    }
}

fn dtype(element: Type) -> Dtype {
    use Dtype::*;
    let by_size = |dtypes: [Dtype; 4]| dtypes[element.size.ilog2() as usize];
    match element.number {
        Some(Number::Unsigned) => by_size([U8, U16, U32, U64]),
        Some(Number::Signed) => by_size([I8, I16, I32, I64]),
        Some(Number::Float) => by_size([F8_E4M3, F16, F32, F64]),
        Some(Number::BrainFloat) => BF16,
        Some(Number::Bool) => BOOL,
        None => U8,
    }
}
