//! Statistics of repeated timings.

use anyhow::Result;
use papi::internal::sys::clock;

use crate::output::Cell;

/// Limits memory use, since each sample takes eight bytes.
pub const MAX_ITERATIONS: i64 = 100_000_000;

/// At least one sample, in ascending order.
pub struct Timings {
    pub samples: Vec<u64>,
    pub mean: f64,
    pub stddev: f64,
}

impl Timings {
    pub const COLUMNS: [&str; 4] = ["min", "max", "mean", "deviation"];

    pub fn new(mut samples: Vec<u64>) -> Timings {
        samples.sort_unstable();
        let count = samples.len() as f64;
        let mean = samples.iter().sum::<u64>() as f64 / count;
        let sum_of_squares: f64 = samples.iter().map(|&sample| (sample as f64 - mean).powi(2)).sum();
        Timings { samples, mean, stddev: (sum_of_squares / (count - 1.0).max(1.0)).sqrt() }
    }

    /// Times `call` in the ticks of `PAPI_get_real_cyc`, after one warm-up call.
    pub fn measure_call(iteration_count: u32, mut call: impl FnMut() -> Result<()>) -> Result<Timings> {
        call()?;
        let mut ticks = vec![u64::MAX; iteration_count as usize];
        for elapsed in &mut ticks {
            let start = clock::read_ticks();
            call()?;
            *elapsed = clock::read_ticks().saturating_sub(start);
        }
        Ok(Timings::new(ticks))
    }

    pub fn get_min(&self) -> u64 {
        self.samples[0]
    }

    pub fn get_max(&self) -> u64 {
        self.get_percentile(100)
    }

    pub fn get_percentile(&self, percent: usize) -> u64 {
        self.samples[(self.samples.len() * percent).div_ceil(100).max(1) - 1]
    }

    /// Counts the samples in each of `bin_count` bins of `bin_width`, starting at `lower_bound`.
    pub fn build_histogram(&self, lower_bound: f64, bin_width: f64, bin_count: u32) -> Vec<usize> {
        let count_below = |bin: u32| {
            self.samples.partition_point(|&sample| (sample as f64) < lower_bound + bin_width * f64::from(bin))
        };
        (0..bin_count).map(|bin| count_below(bin + 1) - count_below(bin)).collect()
    }

    pub fn to_cells(&self) -> [Cell; 4] {
        [self.get_min().into(), self.get_max().into(), self.mean.into(), self.stddev.into()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn computes_statistics_of_known_sample() {
        let timings = Timings::new(vec![9, 2, 4, 4, 5, 4, 7, 5]);
        assert_eq!((timings.get_min(), timings.get_max(), timings.mean), (2, 9, 5.0));
        assert_eq!(timings.stddev, (32.0_f64 / 7.0).sqrt());
        assert_eq!([25, 50, 75, 99].map(|percent| timings.get_percentile(percent)), [4, 4, 5, 9]);
        assert_eq!(timings.build_histogram(2.0, 3.0, 3), [4, 3, 1]);
        assert_eq!(Timings::new(vec![3]).stddev, 0.0);
    }
}
