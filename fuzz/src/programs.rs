//! The runtime's files: programs and tensors.

use kernwright_runtime::{Program, Runner, Tensors};

use crate::scratch;

/// A program is saved as it was read, and one that is accepted stays within its memory and runs the same each time.
pub fn program(bytes: &[u8]) {
    const LIMIT: u64 = 1 << 20;
    let Ok(program) = Program::from_json(bytes) else { return };
    let saved = program.to_json().expect("what was read can be saved");
    assert_eq!(Program::from_json(saved.as_bytes()).expect("what was saved can be read"), program);

    let runner = Runner::new().table(&kernwright_kernels::TABLE).memory_limit(LIMIT);
    let Ok(mut graph) = runner.finalise(&program, &Tensors::new()) else { return };
    assert!(graph.memory() <= LIMIT);
    assert_eq!(graph.run().is_ok(), graph.run().is_ok());
}

/// Tensors are saved as they were read.
pub fn tensors(bytes: &[u8]) {
    let Ok(tensors) = Tensors::from_bytes(bytes) else { return };
    let path = scratch().join("saved.safetensors");
    tensors.write(&path).expect("what was read can be saved");
    let again = Tensors::read(&path).expect("what was saved can be read");
    assert_eq!(again.names().count(), tensors.names().count());
    for name in tensors.names() {
        assert_eq!(again.shape(name).ok(), tensors.shape(name).ok());
        assert_eq!(again.get::<u8>(name).ok(), tensors.get::<u8>(name).ok());
    }
}
