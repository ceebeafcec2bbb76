//! ONNX Runtime's `MatMulNBits` with 8-bit activations, as a model of one node with its buffers bound beforehand.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use harness::Contender;
use kernwright_kernels::BlockQ4;
use ort::environment::Environment;
use ort::session::Session;
use ort::value::Tensor;

use super::Shape;

const FLOAT: usize = 1;
const UINT8: usize = 2;

/// A process may have only one.
pub fn environment() -> Result<&'static Environment> {
    static ENVIRONMENT: OnceLock<Environment> = OnceLock::new();
    if let Some(environment) = ENVIRONMENT.get() {
        return Ok(environment);
    }
    let library = harness::installed("onnxruntime").join("onnxruntime/capi/libonnxruntime.so.1.32.0");
    let environment = ort::init_from(library)?.with_telemetry(false).build()?;
    Ok(ENVIRONMENT.get_or_init(|| environment))
}

pub fn prepare<'a>(
    environment: &Environment,
    shape: Shape,
    a: &[f32],
    blocks: &[BlockQ4],
    threads: usize,
) -> Result<Contender<'a, f32>> {
    let Shape { m, n, k } = shape;
    let mut builder = Session::builder(environment)?.with_intra_threads(threads).map_err(|error| anyhow!("{error}"))?;
    let session = builder.commit_from_memory(&model(shape, blocks).0)?;
    let mut binding = session.create_binding()?;
    binding.bind_input("a", &Tensor::from_array(([m, k], a.to_vec()))?)?;
    binding.bind_output("c", Tensor::<f32>::new(session.allocator(), [m, n])?)?;
    let timed = Rc::new(RefCell::new((binding, session)));
    let checked = Rc::clone(&timed);
    let peer = Contender::peer("onnxruntime", move |_| {
        let (binding, session) = &mut *timed.borrow_mut();
        session.run_binding(binding).expect("the model runs");
    });
    Ok(peer.fetched(move |c| {
        let (binding, session) = &mut *checked.borrow_mut();
        let outputs = session.run_binding(binding).expect("the model runs");
        c.copy_from_slice(outputs["c"].try_extract_tensor().expect("the output is floats").1);
    }))
}

/// The numbers are the fields of onnx.proto.
fn model(Shape { m, n, k }: Shape, blocks: &[BlockQ4]) -> Message {
    let new = Message::default;
    // Neighbours share a byte here, where GGUF pairs weights that are 16 apart.
    let nibble = |block: &BlockQ4, i: usize| block.nibbles[i % 16] >> (i / 16 * 4) & 15;
    let nibbles = blocks.iter().flat_map(|block| (0..16).map(|i| nibble(block, 2 * i) | nibble(block, 2 * i + 1) << 4));
    let one_step = |block: &BlockQ4| BlockQ4 { nibbles: [9; 16], ..*block }.weights()[0];
    let scales = blocks.iter().flat_map(|block| one_step(block).to_le_bytes());
    let tensor = |name: &str, element, dimensions: &[usize], data: Vec<u8>| {
        dimensions
            .iter()
            .fold(new(), |tensor, &size| tensor.number(1, size))
            .number(2, element)
            .bytes(8, name)
            .bytes(9, data)
    };
    let matrix = |name: &str, rows, columns| {
        let shape = new().bytes(1, new().number(1, rows)).bytes(1, new().number(1, columns));
        new().bytes(1, name).bytes(2, new().bytes(1, new().number(1, FLOAT).bytes(2, shape)))
    };
    let mut node = new().bytes(1, "a").bytes(1, "b").bytes(1, "scales").bytes(2, "c");
    for (name, value) in [("K", k), ("N", n), ("bits", 4), ("block_size", 32), ("accuracy_level", 4)] {
        node = node.bytes(5, new().bytes(1, name).number(3, value).number(20, 2));
    }
    let graph = new()
        .bytes(1, node.bytes(4, "MatMulNBits").bytes(7, "com.microsoft"))
        .bytes(2, "product")
        .bytes(5, tensor("b", UINT8, &[n, k / 32, 16], nibbles.collect()))
        .bytes(5, tensor("scales", FLOAT, &[n, k / 32], scales.collect()))
        .bytes(11, matrix("a", m, k))
        .bytes(12, matrix("c", m, n));
    let operators = |domain: &str, version| new().bytes(1, domain).number(2, version);
    new().number(1, 9).bytes(7, graph).bytes(8, operators("", 20)).bytes(8, operators("com.microsoft", 1))
}

/// A protocol buffer being written.
#[derive(Default)]
struct Message(Vec<u8>);

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Message {
    fn varint(mut self, mut value: usize) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    fn number(self, field: usize, value: usize) -> Self {
        self.varint(field << 3).varint(value)
    }

    fn bytes(self, field: usize, value: impl AsRef<[u8]>) -> Self {
        let mut message = self.varint(field << 3 | 2).varint(value.as_ref().len());
        message.0.extend(value.as_ref());
        message
    }
}
