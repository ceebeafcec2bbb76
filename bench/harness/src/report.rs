//! Measurements, and their geometric means.

use std::fmt;

/// Stands for whichever peer is fastest at each shape.
pub const FASTEST: &str = "fastest";

/// Our time beside one peer's.
#[derive(Debug)]
pub struct Row {
    /// The operation, such as `gelu`.
    pub op: String,
    /// Its size, such as `128x1536x384`.
    pub shape: String,
    /// The peer's name.
    pub peer: String,
    /// Our seconds a call.
    pub our_seconds: f64,
    /// The peer's seconds a call.
    pub peer_seconds: f64,
    /// Our rate over the machine's peak.
    pub share_of_peak: Option<f64>,
}

impl Row {
    /// A row without a share of the peak.
    pub fn new(op: &str, shape: &str, peer: &str, our_seconds: f64, peer_seconds: f64) -> Self {
        Self { op: op.into(), shape: shape.into(), peer: peer.into(), our_seconds, peer_seconds, share_of_peak: None }
    }

    /// The peer's time over ours.
    pub fn ratio(&self) -> f64 {
        self.peer_seconds / self.our_seconds
    }

    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::json!({
            "op": self.op,
            "shape": self.shape,
            "peer": self.peer,
            "ratio": self.ratio(),
            "our_seconds": self.our_seconds,
            "peer_seconds": self.peer_seconds,
            "share_of_peak": self.share_of_peak,
        })
    }

    pub(crate) fn heading() -> String {
        line(["op", "shape", "ours", "of peak", "peer", "its time", "ratio"])
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let share = self.share_of_peak.map(|share| format!("{:.0}%", share * 100.0)).unwrap_or_default();
        let (ours, theirs, ratio) = (time(self.our_seconds), time(self.peer_seconds), format!("{:.2}x", self.ratio()));
        f.write_str(&line([&self.op, &self.shape, &ours, &share, &self.peer, &theirs, &ratio]))
    }
}

fn line([op, shape, ours, share, peer, theirs, ratio]: [&str; 7]) -> String {
    format!("{op:<16} {shape:<20} {ours:>10} {share:>7}  {peer:<14} {theirs:>10} {ratio:>8}")
}

fn time(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (size, unit) = units.into_iter().find(|&(size, _)| seconds >= size).unwrap_or((1e-9, "ns"));
    format!("{:.2} {unit}", seconds / size)
}

pub struct Goal {
    pub op: String,
    /// Empty for all shapes.
    pub shapes: Vec<String>,
    pub peer: String,
    pub of: Statistic,
    pub ratio: f64,
}

/// Which figure of a [`Spread`] a goal is about.
pub enum Statistic {
    Mean,
    Lowest,
}

/// An error for each goal whose operation was measured, but never against the goal's peer.
pub fn absent_peers(rows: &[Row], goals: &[Goal]) -> Vec<String> {
    let mut errors = Vec::new();
    for Goal { op, shapes, peer, .. } in goals {
        if spread(rows, op, shapes, FASTEST).is_some() && spread(rows, op, shapes, peer).is_none() {
            errors.push(format!("{op} has a goal against {peer}, which was not measured"));
        }
    }
    errors.dedup();
    errors
}

/// One operation's ratios against one peer, over the shapes.
pub struct Spread {
    pub mean: f64,
    pub lowest: f64,
    pub highest: f64,
}

/// `None` if no row matches.
pub fn spread(rows: &[Row], op: &str, shapes: &[String], peer: &str) -> Option<Spread> {
    let rows = rows.iter().filter(|row| row.op == op && (peer == FASTEST || row.peer == peer));
    let rows = rows.filter(|row| shapes.is_empty() || shapes.contains(&row.shape));
    let lowest_at = |shape| rows.clone().filter(|row| row.shape == shape).map(Row::ratio).reduce(f64::min);
    let ratios: Vec<f64> = distinct(rows.clone().map(|row| row.shape.as_str())).filter_map(lowest_at).collect();
    Some(Spread {
        mean: (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp(),
        lowest: ratios.iter().copied().reduce(f64::min)?,
        highest: ratios.iter().copied().reduce(f64::max)?,
    })
}

/// Each name once, in order of first appearance.
pub fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    let mut seen = std::collections::HashSet::new();
    names.filter(move |name| seen.insert(*name))
}

pub fn summary(rows: &[Row], goals: &[Goal]) -> String {
    let mut lines = vec![format!("{:<16} {:<14} {:>9} {:>9}  goal", "op", "peer", "geo. mean", "lowest")];
    for op in distinct(rows.iter().map(|row| row.op.as_str())) {
        let mut peers: Vec<_> = distinct(rows.iter().filter(|row| row.op == op).map(|row| row.peer.as_str())).collect();
        if peers.len() > 1 || goals.iter().any(|goal| goal.op == op && goal.peer == FASTEST) {
            peers.push(FASTEST);
        }
        for peer in peers {
            let goals: Vec<_> = goals.iter().filter(|goal| goal.op == op && goal.peer == peer).collect();
            // A line for all shapes, and one for each choice of shapes that a goal makes.
            let mut choices: Vec<&[String]> = vec![&[]];
            for goal in &goals {
                if !choices.contains(&&goal.shapes[..]) {
                    choices.push(&goal.shapes);
                }
            }
            for shapes in choices {
                let Some(spread) = spread(rows, op, shapes, peer) else { continue };
                let here = goals.iter().filter(|goal| goal.shapes == shapes);
                let verdicts = here.map(|goal| goal.verdict(&spread)).collect::<Vec<_>>().join("; ");
                let Spread { mean, lowest, .. } = spread;
                lines.push(format!("{op:<16} {peer:<14} {mean:>8.2}x {lowest:>8.2}x  {verdicts}").trim_end().into());
            }
        }
    }
    lines.join("\n")
}

impl Goal {
    fn verdict(&self, spread: &Spread) -> String {
        let (wanted, reached) = match self.of {
            Statistic::Mean => (format!("{}x", self.ratio), spread.mean),
            Statistic::Lowest => (format!("none under {}x", self.ratio), spread.lowest),
        };
        let at = if self.shapes.is_empty() { String::new() } else { format!(" at {}", self.shapes.join(", ")) };
        if reached >= self.ratio {
            format!("{wanted} met{at}")
        } else {
            format!("{wanted} MISSED by {:.1}%{at}", 100.0 * (1.0 - reached / self.ratio))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_goal_holds_against_the_fastest_peer_of_each_shape() {
        let rows = [("1", "a", 2.0), ("1", "b", 9.0), ("2", "a", 32.0), ("2", "b", 8.0)];
        let rows = rows.map(|(shape, peer, seconds)| Row::new("op", shape, peer, 1.0, seconds));
        let goal =
            |peer: &str| Goal { op: "op".into(), shapes: vec![], peer: peer.into(), of: Statistic::Mean, ratio: 5.0 };
        let floor = Goal { of: Statistic::Lowest, ratio: 2.0, ..goal(FASTEST) };
        let summary = summary(&rows, &[goal("a"), goal(FASTEST), floor]);
        let words: Vec<String> = summary.lines().map(|l| l.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        assert_eq!(words[1..3], ["op a 8.00x 2.00x 5x met", "op b 8.49x 8.00x"]);
        assert_eq!(words[3..], ["op fastest 4.00x 2.00x 5x MISSED by 20.0%; none under 2x met"]);
    }
}
