//! Named arrays, and the safetensors files that hold them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::DEFAULT_MEMORY_LIMIT;
use super::tensor_file::{self, Header, Reader};
use crate::driver::lock;
use crate::element::{Element, Type, elements};
use crate::error::{Error, Result, error};
use crate::host::HostMemory;

/// Named arrays: a program's weights, inputs or outputs.
///
/// Graphs share the weights' memory, and whatever they pack from it on the CPU, so a second graph costs little.
#[derive(Default)]
pub struct Tensors {
    tensors: BTreeMap<String, Tensor>,
    /// Values packed from these tensors, by the kernel's address and its words, which hold the tensors' addresses.
    packed: Mutex<BTreeMap<Vec<u64>, Arc<HostMemory>>>,
}

/// Never written once made.
struct Tensor {
    header: Header,
    memory: Arc<HostMemory>,
}

impl Tensor {
    fn bytes(&self) -> &[u8] {
        // SAFETY: a tensor is never written, and graphs refuse a node that writes a constant.
        unsafe { self.memory.bytes() }
    }
}

impl Tensors {
    /// No tensors.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a safetensors file of up to 16 GiB.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (headers, reader) = Reader::open(path, DEFAULT_MEMORY_LIMIT)?;
        Self::read_some(headers, reader, |_| true).map_err(|error| error.within(path.display()))
    }

    /// Parses the contents of a safetensors file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (headers, reader) = Reader::new(bytes, Some(bytes.len() as u64))?;
        Self::read_some(headers, reader, |_| true)
    }

    pub(super) fn read_some(
        headers: Vec<Header>,
        mut reader: Reader<'_>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let mut tensors = Self::new();
        for header in headers {
            if is_wanted(&header.name) {
                let mut memory = HostMemory::zeroed(header.bytes)?;
                reader.read(&header, memory.bytes_mut())?;
                tensors.add(header, memory);
            } else {
                reader.skip(&header)?;
            }
        }
        Ok(tensors)
    }

    /// Writes a safetensors file.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let tensors = self.tensors.values().map(|tensor| (tensor.header.clone(), tensor.bytes()));
        tensor_file::write(path.as_ref(), tensors.collect())
    }

    /// Stores a copy of `elements`, in place of any tensor of that name. Structs are stored as their bytes.
    pub fn insert<T: Element>(&mut self, name: impl Into<String>, elements: &[T]) -> Result<&mut Self> {
        self.insert_bytes(Header::flat(name.into(), T::TYPE, size_of_val(elements)), bytemuck::cast_slice(elements))
    }

    /// `bytes` are values of the header's type.
    pub(super) fn insert_bytes(&mut self, header: Header, bytes: &[u8]) -> Result<&mut Self> {
        let mut memory = HostMemory::zeroed(header.bytes)?;
        memory.bytes_mut().copy_from_slice(bytes);
        self.add(header, memory);
        Ok(self)
    }

    fn add(&mut self, header: Header, memory: HostMemory) {
        if self.tensors.insert(header.name.clone(), Tensor { header, memory: Arc::new(memory) }).is_some() {
            // The old tensor's address may be given to another.
            lock(&self.packed).clear();
        }
    }

    /// The elements of a tensor.
    pub fn get<T: Element>(&self, name: &str) -> Result<&[T]> {
        let tensor = self.tensor(name)?;
        tensor.header.check_type(T::TYPE)?;
        // SAFETY: host memory is aligned for any element, and a tensor is made valid for its type when it is stored.
        Ok(unsafe { elements(tensor.bytes()) })
    }

    /// The shape of a tensor. One that was inserted has one dimension.
    pub fn shape(&self, name: &str) -> Result<&[usize]> {
        Ok(&self.tensor(name)?.header.shape)
    }

    /// The tensors' names, sorted.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    fn tensor(&self, name: &str) -> Result<&Tensor> {
        self.tensors.get(name).ok_or_else(|| no_tensor(name, self.names()))
    }

    /// The bytes of a tensor that has to match a buffer.
    pub(super) fn matching(&self, name: &str, element: Type, bytes: usize) -> Result<&[u8]> {
        let tensor = self.tensor(name)?;
        tensor.header.check(element, bytes)?;
        Ok(tensor.bytes())
    }

    /// The memory of such a tensor, which must never be written.
    pub(super) fn share(&self, name: &str, element: Type, bytes: usize) -> Result<Arc<HostMemory>> {
        self.matching(name, element, bytes)?;
        Ok(Arc::clone(&self.tensor(name)?.memory))
    }

    /// What `pack` makes, or made for an earlier graph with the same `key`.
    pub(super) fn packed(&self, key: Vec<u64>, pack: impl FnOnce() -> Result<HostMemory>) -> Result<Arc<HostMemory>> {
        let mut packed = lock(&self.packed);
        if let Some(memory) = packed.get(&key) {
            return Ok(Arc::clone(memory));
        }
        Ok(Arc::clone(packed.entry(key).or_insert(Arc::new(pack()?))))
    }
}

impl fmt::Debug for Tensors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headers = self.tensors.values().map(|tensor| &tensor.header);
        f.debug_map().entries(headers.map(|header| (&header.name, (header.dtype, &header.shape)))).finish()
    }
}

pub(super) fn no_tensor<'a>(name: &str, names: impl Iterator<Item = &'a str>) -> Error {
    error!(Missing, "there is no tensor `{name}`; there are: {}", super::some_of(names))
}
