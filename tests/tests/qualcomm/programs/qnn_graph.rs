//! Runs `z = x * y` on QNN's HTP backend. The wheel has no headers, so this declares the few parts that it uses.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

type Handle = *mut c_void;
type Status = u64;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> Handle;
    fn dlsym(library: Handle, name: *const c_char) -> Option<extern "C" fn(&mut *const &Provider, &mut u32) -> Status>;
}

#[repr(C)]
struct Provider {
    backend: u32,
    name: *const c_char,
    versions: [u32; 6],
    _0: usize,
    create_backend: extern "C" fn(Handle, Handle, &mut Handle) -> Status,
    _2: [usize; 7],
    create_context: extern "C" fn(Handle, Handle, Handle, &mut Handle) -> Status,
    _10: [usize; 5],
    create_graph: extern "C" fn(Handle, *const c_char, Handle, &mut Handle) -> Status,
    _16: [usize; 2],
    add_node: extern "C" fn(Handle, Node) -> Status,
    finalize: extern "C" fn(Handle, Handle, Handle) -> Status,
    _20: usize,
    execute: extern "C" fn(Handle, *const Tensor, u32, *mut Tensor, u32, Handle, Handle) -> Status,
    _22: [usize; 2],
    create_tensor: extern "C" fn(Handle, &mut Tensor) -> Status,
}

#[repr(C)]
struct Tensor {
    version: u64,
    id: u32,
    name: *const c_char,
    is_output: u32,
    format: u32,
    element: u64,
    quantization: [u32; 10],
    rank: u32,
    shape: *const u32,
    memory: u32,
    values: *mut f32,
    bytes: u32,
    later_versions: [u64; 3],
}

#[repr(C)]
struct Node {
    version: u64,
    names: [*const c_char; 3],
    /// The parameters, the inputs and the outputs.
    lists: [List; 3],
}

#[repr(C)]
struct List(usize, *const Tensor);

fn provider() -> &'static Provider {
    let names = env!("KERNWRIGHT_PRELOAD_QNNHTP").split_terminator(':').chain([env!("KERNWRIGHT_LOAD_QNNHTP")]);
    let mut library = null_mut();
    for name in names {
        library = unsafe { dlopen(CString::new(name).unwrap().as_ptr(), 2) };
        assert!(!library.is_null(), "{name} does not load");
    }
    let (mut providers, mut count) = (null(), 0);
    assert_eq!(
        unsafe { dlsym(library, c"QnnInterface_getProviders".as_ptr()) }.unwrap()(&mut providers, &mut count),
        0
    );
    unsafe { *providers }
}

fn main() {
    let qnn = provider();
    println!("{:?}", unsafe { CStr::from_ptr(qnn.name) });
    if cfg!(target_arch = "aarch64") {
        // Here the backend wants a real Snapdragon.
        return;
    }
    let [none, mut backend, mut context, mut graph] = [null_mut(); 4];
    assert_eq!((qnn.create_backend)(none, none, &mut backend), 0);
    assert_eq!((qnn.create_context)(backend, none, none, &mut context), 0);
    assert_eq!((qnn.create_graph)(context, c"product".as_ptr(), none, &mut graph), 0);

    const FLOAT_32: u64 = 0x232;
    const UNDEFINED: u32 = 0x7fff_ffff;
    let mut tensors = [c"x", c"y", c"z"].map(|name| {
        let mut tensor: Tensor = unsafe { std::mem::zeroed() };
        (tensor.version, tensor.name, tensor.is_output) = (1, name.as_ptr(), u32::from(name == c"z"));
        (tensor.element, tensor.rank, tensor.shape) = (FLOAT_32, 2, const { &[1, 3] }.as_ptr());
        tensor.quantization[..2].fill(UNDEFINED);
        assert_eq!((qnn.create_tensor)(graph, &mut tensor), 0);
        tensor
    });
    let names = [c"multiply", c"qti.aisw", c"ElementWiseMultiply"].map(CStr::as_ptr);
    let lists = [List(0, null()), List(2, tensors.as_ptr()), List(1, &tensors[2])];
    assert_eq!((qnn.add_node)(graph, Node { version: 1, names, lists }), 0);
    assert_eq!((qnn.finalize)(graph, none, none), 0);

    let mut values = [[2.0, 3.0, 4.0], [5.0, -6.0, 0.5], [0.0; 3]];
    for (tensor, row) in tensors.iter_mut().zip(&mut values) {
        (tensor.values, tensor.bytes) = (row.as_mut_ptr(), 12);
    }
    let (inputs, outputs) = tensors.split_at_mut(2);
    assert_eq!((qnn.execute)(graph, inputs.as_ptr(), 2, outputs.as_mut_ptr(), 1, none, none), 0);
    println!("z = {:.1?}", values[2]);
}
