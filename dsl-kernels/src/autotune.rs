//! Choosing among a kernel's configurations by timing them.

use parking_lot::Mutex;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;
use warpsmith_runtime::{
    AsStream, Compiled, Error, ErrorKind, Kernel, Meter, Result, Stream, Timer,
};

/// The candidates take turns, so that heat and clocks affect all alike. Each one's median turn
/// counts.
const TURNS: usize = 5;
/// A turn has enough launches to last about this long.
const TURN: Duration = Duration::from_millis(2);
const MAX_LAUNCHES: u32 = 64;

/// Picks the fastest of some configurations `C`, such as `#[comptime]` values, for each problem `K`
/// on each model of card. It remembers its choices for as long as it lives.
///
/// ```
/// use warpsmith::{Autotuner, prelude::*};
///
/// #[kernel]
/// fn fill(x: &mut [f32], #[comptime] each: usize) {
///     x.iter_mut().skip(global_thread_index() * each).take(each).for_each(|x| *x = 1.0);
/// }
///
/// static FILL: Autotuner<usize, usize> = Autotuner::new();
///
/// # fn main() -> warpsmith::Result<()> {
/// # let device = Device::open()?;
/// let len = 4096;
/// let mut x = device.zeros(4096)?;
/// let mut launch = |each| fill::launch(&device, Grid::cover(len / each), &mut x, each);
/// let each = FILL.choose(&device, len, &[1, 4, 16], &mut launch)?;
/// launch(each)?;
/// assert_eq!(FILL.remembered(&device, len), Some(each));
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Autotuner<K, C> {
    choices: OnceLock<Mutex<HashMap<(String, K), C>>>,
}

impl<K: Hash + Eq, C: Clone + PartialEq> Autotuner<K, C> {
    /// An autotuner that has made no choices. It can be a `static`.
    pub const fn new() -> Self {
        Self {
            choices: OnceLock::new(),
        }
    }

    /// The choice for this problem. Unless one of these candidates is remembered, it times each,
    /// which waits for the stream.
    ///
    /// `launch` queues the work on that stream. It is called many times, so give it an output that
    /// can be overwritten. A candidate that cannot be compiled, or does not suit the arguments or
    /// fit on the device, is passed over. In a capture or a rehearsal nothing can be timed, and a
    /// new problem gets the first candidate, which is not remembered. A rehearsal loads them all.
    /// The simulator runs each once, with its checks, and takes the one with the fewest
    /// instructions.
    ///
    /// # Errors
    /// The first candidate's, if all are passed over, and any other failure at once.
    pub fn choose(
        &self,
        on: &impl AsStream,
        problem: K,
        candidates: &[C],
        mut launch: impl FnMut(C) -> Result<()>,
    ) -> Result<C> {
        let (on, key) = (on.as_stream(), key(on, problem));
        if let Some(choice) = self
            .choices()
            .lock()
            .get(&key)
            .filter(|choice| candidates.contains(choice))
        {
            return Ok(choice.clone());
        } else if on.is_rehearsing() {
            return Ok(viable(candidates, launch)?.swap_remove(0).0.clone());
        } else if on.is_capturing() {
            return candidates.first().cloned().ok_or_else(no_candidate);
        }
        let first_cost =
            |candidate| cost(on, 1, || launch(C::clone(&candidate))).map(|cost| vec![cost]);
        let mut trials = viable(candidates, first_cost)?;
        let turns = if on.device().properties().is_simulator {
            0
        } else {
            TURNS
        };
        let mut meter = Meter::new(turns as u64, "turns of an autotuner");
        for turn in 0..turns {
            meter.step();
            for (candidate, costs) in &mut trials {
                let launches = ((TURN.as_secs_f64() / costs[0]) as u32).clamp(1, MAX_LAUNCHES);
                costs.truncate(turn);
                costs.push(cost(on, launches, || launch(C::clone(candidate)))?);
            }
        }
        trials
            .iter_mut()
            .for_each(|(_, costs)| costs.sort_by(f64::total_cmp));
        let best = trials
            .iter()
            .min_by(|(_, a), (_, b)| a[a.len() / 2].total_cmp(&b[b.len() / 2]));
        let best = C::clone(best.ok_or_else(no_candidate)?.0);
        self.choices().lock().insert(key, best.clone());
        Ok(best)
    }

    /// Like [`Self::choose`], but it compiles the candidates in parallel, and keeps its choice in
    /// the disk cache for later processes.
    ///
    /// `prepare` gives the kernel that `launch` launches for a candidate. A stored choice is used
    /// only with the same model of card, driver, problem and candidates, and the same PTX for each.
    /// A capture uses one too.
    pub fn choose_and_store(
        &self,
        on: &impl AsStream,
        problem: K,
        candidates: &[C],
        prepare: impl Fn(C) -> Result<Kernel> + Sync,
        launch: impl FnMut(C) -> Result<()>,
    ) -> Result<C>
    where
        K: Clone,
        C: Hash + Sync,
    {
        if let Some(choice) = self
            .remembered(on, problem.clone())
            .filter(|choice| candidates.contains(choice))
        {
            return Ok(choice);
        }
        let device = on.as_stream().device();
        let kernels = prepare_all(candidates, &prepare);
        let code = Vec::from_iter(
            kernels
                .iter()
                .map(|kernel| kernel.as_ref().map(Compiled::ptx)),
        );
        let key = (&problem, candidates, code);
        // A rehearsal loads every candidate, whatever this machine has stored.
        let stored = device
            .stored_record(&key)
            .filter(|_| !on.as_stream().is_rehearsing())
            .and_then(|index| candidates.get(usize::from_le_bytes(index.try_into().ok()?)));
        if let Some(choice) = stored {
            self.remember(on, problem, choice.clone());
            return Ok(choice.clone());
        }
        let choice = self.choose(on, problem.clone(), candidates, launch)?;
        let index = candidates.iter().position(|candidate| *candidate == choice);
        if let Some(index) = index.filter(|_| !on.as_stream().is_capturing()) {
            device.store_record(&key, &index.to_le_bytes());
        }
        Ok(choice)
    }

    /// The choice for this problem, if one has been made.
    pub fn remembered(&self, on: &impl AsStream, problem: K) -> Option<C> {
        self.choices().lock().get(&key(on, problem)).cloned()
    }

    /// Makes a choice without timing anything, as when one was stored by an earlier run.
    pub fn remember(&self, on: &impl AsStream, problem: K, choice: C) {
        self.choices().lock().insert(key(on, problem), choice);
    }

    fn choices(&self) -> &Mutex<HashMap<(String, K), C>> {
        self.choices.get_or_init(Mutex::default)
    }
}

impl<K: Hash + Eq, C: Clone + PartialEq> Default for Autotuner<K, C> {
    fn default() -> Self {
        Self::new()
    }
}

fn key<K>(on: &impl AsStream, problem: K) -> (String, K) {
    (on.as_stream().device().properties().name.clone(), problem)
}

/// Each candidate's code, on as many threads as there are cores. One that fails has none, and will
/// fail again when it is launched.
fn prepare_all<C: Clone + Sync>(
    candidates: &[C],
    prepare: &(impl Fn(C) -> Result<Kernel> + Sync),
) -> Vec<Option<Compiled>> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut meter = Meter::new(candidates.len() as u64, "kernels of an autotuner");
    let mut all = Vec::new();
    for batch in candidates.chunks(cores) {
        thread::scope(|scope| {
            let threads = Vec::from_iter(batch.iter().map(|candidate| {
                scope.spawn(move || {
                    prepare(candidate.clone())
                        .ok()
                        .map(|kernel| kernel.compiled())
                })
            }));
            for thread in threads {
                meter.step();
                all.push(
                    thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                );
            }
        });
    }
    all
}

fn no_candidate() -> Error {
    Error::new(
        ErrorKind::InvalidArgument,
        "an autotuner needs at least one candidate",
    )
}

/// Tries each candidate, and gives those that are not passed over, with what came of each. It fails
/// if there are none.
fn viable<C: Clone, T>(
    candidates: &[C],
    mut attempt: impl FnMut(C) -> Result<T>,
) -> Result<Vec<(&C, T)>> {
    let mut viable = Vec::new();
    let mut refusal = None;
    let mut meter = Meter::new(candidates.len() as u64, "candidates of an autotuner");
    for candidate in candidates {
        meter.step();
        match attempt(candidate.clone()) {
            Ok(outcome) => viable.push((candidate, outcome)),
            Err(error) if is_refusal(&error) => _ = refusal.get_or_insert(error),
            Err(error) => return Err(error),
        }
    }
    if viable.is_empty() {
        Err(refusal.unwrap_or_else(no_candidate))
    } else {
        Ok(viable)
    }
}

fn is_refusal(error: &Error) -> bool {
    use ErrorKind::*;
    matches!(
        error.kind(),
        Compile
            | NoLlvm
            | InvalidArgument
            | Unsupported
            | BlockTooLarge
            | GridTooLarge
            | CooperativeGridTooLarge
            | TooMuchSharedMemory
    )
}

/// Of one launch, in seconds, or on the simulator in instructions.
fn cost(on: &Stream, launches: u32, mut launch: impl FnMut() -> Result<()>) -> Result<f64> {
    let start = on.record()?;
    on.synchronize_since(&start)?;
    let device = on.device();
    let Some(before) = device.simulated_instructions() else {
        let timer = Timer::new()
            .warm_up(0)
            .samples(1)
            .calls(launches)
            .flush_l2(false);
        return Ok(timer.measure(on, launch)?.median.as_secs_f64());
    };
    launch().and_then(|()| on.synchronize_since(&start))?;
    Ok((device.simulated_instructions().unwrap_or(before) - before) as f64)
}
