include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

fn shift_plain(mode: Mode, twice: bool, gain: Gain, x: &[f16], bias: Option<&[f32]>, y: &mut [f32]) {
    for i in 0..x.len() {
        let added = bias.map_or(0.0, |bias| bias[i]) + gain.offset as f32;
        let sum = x[i].to_f32() * gain.scale + if mode == Mode::Add { added } else { -added };
        y[i] = if twice { 2.0 * sum } else { sum };
    }
}

fn firsts_plain(stride: i32, x: &[u8], odd: &mut [bool], total: &mut u32) {
    let rows = odd.len();
    for (row, odd) in odd.iter_mut().enumerate() {
        let first = x[if stride < 0 { rows - 1 - row } else { row } * stride.unsigned_abs() as usize];
        (*odd, *total) = (first % 2 == 1, total.wrapping_add(first.into()));
    }
}

#[cfg(test)]
mod tests {
    use kernwright_runtime::{Graph, Node, Program, Result, Runner, Tensors, opencl, view};

    use super::*;

    const GAIN: Gain = Gain { scale: 2.0, offset: 1 };

    fn finalise(program: &Program, constants: &Tensors) -> Result<Graph> {
        Runner::new().table(&TABLE).backend(opencl::BACKEND).finalise(program, constants)
    }

    fn shifted(device: &str, more: impl Fn(&mut Node) -> &mut Node) -> Result<f32> {
        let (mut program, mut constants) = (Program::new(), Tensors::new());
        constants.insert("x", &[f16::from_f32(1.5)])?.insert("bias", &[10.0_f32])?.insert("gain", &[GAIN])?;
        program.constant::<f16>("x", 1).constant::<f32>("bias", 1).constant::<Gain>("gain", 1).output::<f32>("y", 1);
        let node = program.node("shift", "shift").on(device).arg("mode", 1).arg("twice", 1).arg("gain", "gain");
        more(node.arg("x", "x").arg("y", "y"));
        let mut graph = finalise(&Program::from_json(program.to_json()?.as_bytes())?, &constants)?;
        graph.run()?;
        Ok(graph.output::<f32>("y")?[0])
    }

    fn firsts(device: &str, stride: i32, offset: usize) -> Result<Vec<bool>> {
        let (mut program, mut constants) = (Program::new(), Tensors::new());
        constants.insert("x", &[1_u8, 1, 2, 2, 2, 2, 3, 3])?;
        program.constant::<u8>("x", 8).output::<bool>("odd", 2).output::<u32>("total", 1);
        let node = program.node("firsts", "firsts_2").on(device).arg("stride", stride).arg("x", view("x", offset, 3));
        node.arg("odd", "odd").arg("total", "total");
        let mut graph = finalise(&program, &constants)?;
        graph.run()?;
        Ok(graph.output::<bool>("odd")?.to_vec())
    }

    #[track_caller]
    fn refused<T: std::fmt::Debug>(outcome: Result<T>, wanted: &str) {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(wanted), "{error}");
    }

    #[test]
    fn a_graph_passes_and_checks_each_form() -> Result<()> {
        for device in ["cpu", "opencl:0"] {
            assert_eq!(
                (shifted(device, |node| node)?, shifted(device, |node| node.arg("bias", "bias"))?),
                (4.0, -16.0)
            );
            refused(
                shifted(device, |node| node.arg("mode", 2)),
                "`mode is one of 0 (Add), 1 (Subtract)` does not hold",
            );
            assert_eq!(firsts(device, 2, 4)?, [false, true]);
            refused(firsts(device, 2, 1), "`aligned(x, 4) || stride < 0` does not hold");
        }
        assert_eq!(firsts("cpu", -2, 1)?, [false, true]);
        refused(firsts("opencl:0", -2, 1), "stride >= 0");
        Ok(())
    }

    #[test]
    fn a_program_of_the_first_release_says_whether_it_has_a_bias() -> Result<()> {
        let with = |biased: i32| shifted("cpu", |node| node.arg("bias", "bias").arg("biased", biased));
        assert_eq!((with(0)?, with(1)?), (4.0, -16.0));
        Ok(())
    }

    #[test]
    fn a_launch_takes_what_the_call_does() -> Result<()> {
        let queue = opencl::devices()?[0].queue()?;
        let (x, bias, mut y) = (queue.upload(&[f16::from_f32(1.5)])?, queue.upload(&[10.0])?, queue.zeros(1)?);
        shift::launch(&queue, Mode::Add, false, GAIN, &x, Some((&bias).into()), &mut y)?;
        assert_eq!(queue.download(&y)?, [14.0]);
        Ok(())
    }
}
