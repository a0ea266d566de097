//! Timing work on the device.

use crate::notice::Meter;
use crate::{AsStream, Error, ErrorKind, Result};
use std::fmt;
use std::time::Duration;

/// Times work between events, after warming up, with the L2 cache flushed before each sample.
///
/// ```
/// use warpsmith::{Timer, prelude::*};
///
/// # fn main() -> warpsmith::Result<()> {
/// let device = Device::open()?;
/// let from = device.zeros::<f32>(1 << 16)?;
/// let mut to = device.zeros(1 << 16)?;
/// let timing = Timer::new().measure(&device, || device.copy(&mut to, &from))?;
/// println!("{timing}, or {:.0} GB/s", timing.per_second(2.0 * 4.0 * from.len() as f64) / 1e9);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Timer {
    warm_up: u32,
    samples: u32,
    calls: u32,
    flush_l2: bool,
}

/// The time of one call, over a [`Timer`]'s samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// The figure to report.
    pub median: Duration,
    /// The time in the fastest sample.
    pub min: Duration,
    /// The time in the slowest sample.
    pub max: Duration,
}

impl Default for Timer {
    fn default() -> Self {
        Self {
            warm_up: 3,
            samples: 25,
            calls: 1,
            flush_l2: true,
        }
    }
}

impl Timer {
    /// A timer with 3 calls to warm up, and 25 samples of one call each.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many calls come first, and are not timed. The first compiles the kernels.
    pub fn warm_up(self, calls: u32) -> Self {
        Self {
            warm_up: calls,
            ..self
        }
    }

    /// How many samples to take.
    pub fn samples(self, samples: u32) -> Self {
        Self { samples, ..self }
    }

    /// How many calls each sample has. A pair of events costs some microseconds, so give a short
    /// kernel many.
    pub fn calls(self, calls: u32) -> Self {
        Self { calls, ..self }
    }

    /// Whether to overwrite the L2 cache before each sample, which takes twice its size in memory.
    /// If not, one more call comes there. Either keeps the GPU busy while the sample is queued.
    pub fn flush_l2(self, flush_l2: bool) -> Self {
        Self { flush_l2, ..self }
    }

    /// Times `work`, which queues on this stream, and waits for it. On the simulator the times mean
    /// nothing.
    ///
    /// # Errors
    /// Those of `work` and its kernels, or if there are to be no samples or no calls.
    pub fn measure(
        self,
        on: &impl AsStream,
        mut work: impl FnMut() -> Result<()>,
    ) -> Result<Timing> {
        let Self {
            warm_up,
            samples,
            calls,
            flush_l2,
        } = self;
        let stream = on.as_stream();
        if samples == 0 || calls == 0 {
            let message =
                format!("cannot time {samples} samples of {calls} calls: each must be at least 1");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        stream.refuse_in_capture("time work")?;
        let mut filler = flush_l2
            .then(|| stream.zeros::<u8>(2 * stream.device().properties().l2_bytes))
            .transpose()?;
        let mut times = Vec::new();
        let mut meter = Meter::new(samples.into(), "samples");
        let first = stream.record()?;
        (0..warm_up).try_for_each(|_| work())?;
        for _ in 0..samples {
            meter.step();
            filler
                .as_mut()
                .map_or_else(&mut work, |filler| stream.fill_zero(filler))?;
            let start = stream.record()?;
            (0..calls).try_for_each(|_| work())?;
            let end = stream.record()?;
            stream.synchronize_since(&first)?;
            times.push(end.raw.since(&*start.raw)? / calls);
        }
        times.sort();
        Ok(Timing {
            median: times[times.len() / 2],
            min: times[0],
            max: times[times.len() - 1],
        })
    }
}

impl Timing {
    /// The rate of something that each call does so much of, such as bytes or operations, at the
    /// median.
    pub fn per_second(&self, amount: f64) -> f64 {
        amount / self.median.as_secs_f64()
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:.2?} ({:.2?} to {:.2?})",
            self.median, self.min, self.max
        )
    }
}
