//! A quantised matrix product by ggml, whose CPU backend is in this program once for each instruction set.

use std::ptr::{null, null_mut};

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

/// How the weights are stored.
#[derive(Clone, Copy, Debug)]
pub enum Format {
    /// 4 bits each, in blocks of 32.
    Q4_0,
    /// 8 bits each, in blocks of 32.
    Q8_0,
    /// 4 bits each, in blocks of 256.
    Q4K,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 3] = [Self::Q4_0, Self::Q8_0, Self::Q4K];

    fn code(self) -> ffi::ggml_type {
        match self {
            Self::Q4_0 => ffi::ggml_type_GGML_TYPE_Q4_0,
            Self::Q8_0 => ffi::ggml_type_GGML_TYPE_Q8_0,
            Self::Q4K => ffi::ggml_type_GGML_TYPE_Q4_K,
        }
    }
}

/// The name of the instruction set that ggml runs with.
pub fn isa() -> &'static str {
    #[cfg(not(has_ggml))]
    return cpu::selected().name();
    #[cfg(has_ggml)]
    return "system";
}

/// A graph that multiplies rows of inputs by rows of quantised weights.
pub struct Product {
    context: *mut ffi::ggml_context,
    graph: *mut ffi::ggml_cgraph,
    weights: *mut ffi::ggml_tensor,
    output: *mut ffi::ggml_tensor,
    format: Format,
    weight_count: usize,
    output_count: usize,
    work: Vec<u8>,
}

impl Product {
    /// Both matrices have rows of `k` numbers, which is a multiple of 256. No number may be infinite or NaN.
    pub fn new(format: Format, k: usize, weights: &[f32], inputs: &[f32]) -> Self {
        let are_whole = weights.len().is_multiple_of(k) && inputs.len().is_multiple_of(k);
        assert!(k > 0 && k.is_multiple_of(256) && are_whole, "rows are not whole");
        assert!(weights.iter().chain(inputs).all(|x| x.is_finite()), "a number is not finite");
        let (n, m) = (weights.len() / k, inputs.len() / k);
        let output_count = n.checked_mul(m).filter(|count| (1..1 << 26).contains(count)).expect("a sensible size");
        let mem_size = 4 * (weights.len() + inputs.len() + output_count) + (1 << 20);
        // SAFETY: the context has room for the three tensors and the graph, and each is filled to its own size.
        unsafe {
            ffi::ggml_cpu_init();
            let context = ffi::ggml_init(ffi::ggml_init_params { mem_size, mem_buffer: null_mut(), no_alloc: false });
            let a = ffi::ggml_new_tensor_2d(context, format.code(), k as i64, n as i64);
            ffi::ggml_quantize_chunk(
                format.code(),
                weights.as_ptr(),
                ffi::ggml_get_data(a),
                0,
                n as i64,
                k as i64,
                null(),
            );
            let b = ffi::ggml_new_tensor_2d(context, ffi::ggml_type_GGML_TYPE_F32, k as i64, m as i64);
            ffi::ggml_get_data(b).cast::<f32>().copy_from(inputs.as_ptr(), inputs.len());
            let (output, graph) = (ffi::ggml_mul_mat(context, a, b), ffi::ggml_new_graph(context));
            ffi::ggml_build_forward_expand(graph, output);
            let work = vec![0; ffi::ggml_graph_plan(graph, 1, null_mut()).work_size];
            Self { context, graph, weights: a, output, format, weight_count: weights.len(), output_count, work }
        }
    }

    /// For each row of inputs, its dot product with each row of weights. It uses one thread.
    pub fn run(&mut self) -> &[f32] {
        // SAFETY: the work buffer has the size that the plan asked for, and the output lives as long as `self`.
        unsafe {
            let mut plan = ffi::ggml_graph_plan(self.graph, 1, null_mut());
            plan.work_data = self.work.as_mut_ptr();
            assert_eq!(ffi::ggml_graph_compute(self.graph, &mut plan), ffi::ggml_status_GGML_STATUS_SUCCESS);
            std::slice::from_raw_parts(ffi::ggml_get_data(self.output).cast(), self.output_count)
        }
    }

    /// The weights as they are after quantising.
    pub fn weights(&self) -> Vec<f32> {
        let mut weights = vec![0.0; self.weight_count];
        // SAFETY: the tensor holds that many weights, in this format.
        unsafe {
            let to_float = (*ffi::ggml_get_type_traits(self.format.code())).to_float.expect("a quantised format");
            to_float(ffi::ggml_get_data(self.weights), weights.as_mut_ptr(), weights.len() as i64);
        }
        weights
    }
}

impl Drop for Product {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the context.
        unsafe { ffi::ggml_free(self.context) }
    }
}

/// `count` numbers between -1 and 1, the same for the same `seed`.
pub fn numbers(count: usize, seed: u32) -> Vec<f32> {
    let states =
        std::iter::successors(Some(seed), |state| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223)));
    states.skip(1).take(count).map(|state| (state >> 8) as f32 / (1 << 23) as f32 - 1.0).collect()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn products_equal_plain_arithmetic() {
        let k = 512;
        let shapes = [(1, 1), (37, 1), (16, 5), (64, 32)];
        for (format, (n, m)) in Format::ALL.into_iter().flat_map(|format| shapes.map(|shape| (format, shape))) {
            let inputs = numbers(m * k, 2);
            let mut product = Product::new(format, k, &numbers(n * k, 1), &inputs);
            let weights = product.weights();
            for (index, got) in product.run().iter().enumerate() {
                let (row, input) = (&weights[index % n * k..][..k], &inputs[index / n * k..][..k]);
                let wanted: f32 = row.iter().zip(input).map(|(a, b)| a * b).sum();
                // ggml rounds the inputs to 8 bits. That moves a sum, which is about 7 in size, by about 0.03.
                assert!((got - wanted).abs() < 0.15, "{format:?} {n}x{m} at {index}: {got} for {wanted}");
            }
        }
        // Written past the harness's capture, in the form that `cargo kernwright matrix` reads.
        writeln!(std::io::stderr(), "\nkernwright-check: ggml {} passed (12 cases)", isa()).unwrap();
    }
}
