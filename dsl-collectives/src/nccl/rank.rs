//! One rank of an NCCL communicator.

use super::library::{Config, IN_PROGRESS, Library, Pointer, SUCCESS, UniqueId};
use crate::device::reduction::ReduceOp;
use half::{bf16, f16};
use parking_lot::Mutex;
use std::any::TypeId;
use std::ffi::c_int;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};
use warpsmith_core::Pod;
use warpsmith_runtime::{DeviceSliceMut, Error, ErrorKind, Result, Stream};

/// How long a call spins, before it sleeps between looks.
const SPIN: Duration = Duration::from_millis(1);
/// A call waits this much longer than the timeout, by when the job has usually found who is
/// missing.
const GRACE: Duration = Duration::from_secs(5);
/// How long dropping it waits for NCCL to let go.
const MAX_ENDING: Duration = Duration::from_secs(10);
/// The least size that [`Nccl::connect`] tries, and how many times as large each next one is.
const LADDER: (usize, usize) = (256, 16);
/// What an error says that NCCL could not do.
const CONNECTING: &str = "connect the hosts";
const QUEUEING: &str = "queue a call";
/// `ncclUint8`.
const BYTES: c_int = 1;

#[derive(Clone, Copy)]
struct Handle(Pointer);

// SAFETY: NCCL lets any thread use a communicator, one at a time.
unsafe impl Send for Handle {}

pub struct Nccl {
    library: &'static Library,
    /// For its context.
    stream: Stream,
    /// `None` once it is being aborted.
    handle: Mutex<Option<Handle>>,
    /// It hangs up once that is done.
    ending: Mutex<Option<mpsc::Receiver<()>>>,
    rank: usize,
    rank_count: usize,
    timeout: Duration,
}

/// Each is in place, on data that has a part for each rank where it has parts.
#[derive(Clone, Copy)]
pub enum Operation {
    AllReduce(ReduceOp),
    ReduceScatter(ReduceOp),
    AllGather,
    /// From this rank.
    Broadcast(usize),
}

/// Its `ncclDataType_t`.
pub fn data_type<T: 'static>() -> Option<c_int> {
    macro_rules! codes {
        ($($ty:ident = $code:literal),*) => { [$((TypeId::of::<$ty>(), $code)),*] };
    }
    let codes = codes!(
        i8 = 0,
        u8 = 1,
        i32 = 2,
        u32 = 3,
        i64 = 4,
        isize = 4,
        u64 = 5,
        usize = 5,
        f16 = 6,
        f32 = 7,
        f64 = 8,
        bf16 = 9
    );
    codes
        .into_iter()
        .find(|(known, _)| *known == TypeId::of::<T>())
        .map(|(_, code)| code)
}

/// Its `ncclRedOp_t`. What an average has beyond a sum is done before and after.
fn operator(operator: ReduceOp) -> c_int {
    match operator {
        ReduceOp::Sum | ReduceOp::Average => 0,
        ReduceOp::Product => 1,
        ReduceOp::Max => 2,
        ReduceOp::Min => 3,
    }
}

impl Handle {
    /// # Safety
    /// It has not been destroyed or aborted, and no other thread is using it.
    unsafe fn state(self, library: &Library) -> c_int {
        let mut state = SUCCESS;
        // SAFETY: the caller vouches for it.
        match unsafe { (library.state)(self.0, &raw mut state) } {
            SUCCESS => state,
            code => code,
        }
    }
}

impl Nccl {
    /// Opens NCCL. The first rank of a communicator gets what all need to [`start`](Self::start)
    /// it.
    pub fn id(stream: &Stream, is_first: bool) -> Result<[u8; 128]> {
        let library = Library::get()?;
        let mut id = UniqueId([0; 128]);
        stream.in_context(|_| {
            library.check(
                "start",
                if is_first {
                    // SAFETY: it only writes the identifier.
                    unsafe { (library.unique_id)(&raw mut id) }
                } else {
                    SUCCESS
                },
            )
        })?;
        Ok(id.0)
    }

    /// It is ready once it has [connected](Self::connect).
    pub fn start(
        stream: &Stream,
        id: [u8; 128],
        (rank, rank_count): (usize, usize),
        timeout: Duration,
    ) -> Result<Arc<Self>> {
        let library = Library::get()?;
        let config = Config::NON_BLOCKING;
        let mut handle = std::ptr::null_mut();
        // SAFETY: the GPU's context is current, and NCCL copies the configuration.
        let code = stream.in_context(|_| unsafe {
            Ok((library.init_rank)(
                &raw mut handle,
                rank_count as c_int,
                UniqueId(id),
                rank as c_int,
                &raw const config,
            ))
        })?;
        library.check(CONNECTING, if code == IN_PROGRESS { SUCCESS } else { code })?;
        let handle = Mutex::new(Some(Handle(handle)));
        let ending = Mutex::default();
        Ok(Arc::new(Self {
            library,
            stream: stream.clone(),
            handle,
            ending,
            rank,
            rank_count,
            timeout,
        }))
    }

    fn with(&self, call: impl FnOnce(Handle) -> c_int) -> Result<c_int> {
        let handle = self.handle.lock();
        handle
            .map(call)
            .ok_or_else(|| Error::new(ErrorKind::Network, "NCCL has been aborted"))
    }

    fn state(&self) -> Result<c_int> {
        // SAFETY: `with` has the lock, and a live handle.
        self.with(|handle| unsafe { handle.state(self.library) })
    }

    pub fn has_failed(&self) -> bool {
        self.state()
            .is_ok_and(|state| state != SUCCESS && state != IN_PROGRESS)
    }

    /// Waits for the other ranks, unless `check` fails, and makes each kind of call at sizes up to
    /// `bytes`.
    ///
    /// NCCL picks an algorithm by the size, and connects it at its first use, which waits for the
    /// kernels on the GPU. In a user's call one of those may be waiting for a rank that the same
    /// thread has yet to queue.
    pub fn connect(
        self: &Arc<Self>,
        stream: &Stream,
        bytes: usize,
        mut check: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        use Operation::{AllGather, AllReduce, Broadcast, ReduceScatter};
        let mut settle = |is_done: &dyn Fn() -> Result<bool>| {
            self.settle(CONNECTING, || check().and_then(|()| is_done()))
        };
        settle(&|| Ok(true))?;
        let mut scratch = stream.zeros::<u8>(bytes)?;
        for size in std::iter::successors(Some(LADDER.0), |size| Some(size * LADDER.1))
            .take_while(|&size| size <= bytes)
        {
            for operation in [
                AllGather,
                AllReduce(ReduceOp::Sum),
                ReduceScatter(ReduceOp::Sum),
                Broadcast(0),
            ] {
                self.call(stream, operation, scratch.slice_mut(..size)?, |_| Ok(()))?;
                settle(&|| Ok(true))?;
            }
        }
        let end = stream.record()?;
        settle(&|| end.is_complete())
    }

    /// Waits until NCCL has done the host's part of the last call, and `is_done` agrees. `action`
    /// completes "NCCL could not …".
    fn settle(&self, action: &str, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
        let start = Instant::now();
        loop {
            let at_best = if is_done()? { SUCCESS } else { IN_PROGRESS };
            match self
                .state()
                .map(|state| if state == SUCCESS { at_best } else { state })?
            {
                IN_PROGRESS if start.elapsed() < SPIN => thread::yield_now(),
                IN_PROGRESS if start.elapsed() < self.timeout.saturating_add(GRACE) => {
                    thread::sleep(SPIN / 10)
                }
                IN_PROGRESS => {
                    return Err(Error::new(
                        ErrorKind::Timeout,
                        format!("NCCL could not {action} within {:?}", self.timeout),
                    )
                    .help("NCCL_DEBUG=INFO has it say more, and NCCL_SOCKET_IFNAME chooses its network"));
                }
                code => return self.library.check(action, code),
            }
        }
    }

    /// If it reduces, `T` has a [`data_type`].
    pub fn queue<T: Pod>(
        self: &Arc<Self>,
        stream: &Stream,
        operation: Operation,
        data: DeviceSliceMut<T>,
    ) -> Result<()> {
        self.call(stream, operation, data, |nccl| {
            nccl.settle(QUEUEING, || Ok(true))
        })
    }

    /// `meanwhile` is called if NCCL goes on with it in the background.
    fn call<T: Pod>(
        self: &Arc<Self>,
        stream: &Stream,
        operation: Operation,
        mut data: DeviceSliceMut<T>,
        meanwhile: fn(&Self) -> Result<()>,
    ) -> Result<()> {
        let nccl = self.clone();
        let address = data.as_device_ptr().addr();
        let count = data.len();
        let size = size_of::<T>();
        let kind = data_type::<T>().unwrap_or(-1);
        let part = count / self.rank_count;
        let work = move |stream| {
            let [all, own] =
                [address, address + nccl.rank * part * size].map(std::ptr::without_provenance_mut);
            let Library {
                all_reduce,
                reduce_scatter,
                all_gather,
                broadcast,
                ..
            } = nccl.library;
            // SAFETY: `with` has the lock and a live handle, and each call stays inside `data`.
            let code = nccl.with(|Handle(handle)| unsafe {
                match operation {
                    Operation::AllReduce(how) => {
                        all_reduce(all, all, count, kind, operator(how), handle, stream)
                    }
                    Operation::ReduceScatter(how) => {
                        reduce_scatter(all, own, part, kind, operator(how), handle, stream)
                    }
                    Operation::AllGather => {
                        all_gather(own, all, part * size, BYTES, handle, stream)
                    }
                    Operation::Broadcast(root) => {
                        broadcast(all, all, count * size, BYTES, root as c_int, handle, stream)
                    }
                }
            })?;
            if code == IN_PROGRESS {
                meanwhile(&nccl)
            } else {
                nccl.library.check(QUEUEING, code)
            }
        };
        // SAFETY: NCCL uses only `data`, and memory of its own.
        unsafe { stream.external(&mut data, work) }
    }

    /// Has its kernels end, and returns at once.
    pub fn abort(&self) {
        self.end(false);
    }

    /// NCCL's ways to end wait for its kernels and for graphs that hold them, so they get a thread.
    fn end(&self, is_clean: bool) {
        let Some(handle) = self.handle.lock().take() else {
            return;
        };
        let library = self.library;
        let (done, ending) = mpsc::channel();
        *self.ending.lock() = Some(ending);
        // SAFETY: only this thread has the handle, and it does not use it after the last call.
        let work = move || unsafe {
            let _done = done;
            let handle = handle;
            let mut state = if is_clean {
                (library.finalize)(handle.0)
            } else {
                -1
            };
            while state == IN_PROGRESS {
                thread::sleep(SPIN);
                state = handle.state(library);
            }
            if state == SUCCESS {
                (library.destroy)(handle.0)
            } else {
                (library.abort)(handle.0)
            }
        };
        let stream = self.stream.clone();
        _ = thread::Builder::new()
            .name("warpsmith-nccl".into())
            .spawn(move || stream.in_context(|_| Ok(work())));
    }
}

impl Drop for Nccl {
    fn drop(&mut self) {
        self.end(self.state().is_ok_and(|state| state == SUCCESS));
        _ = self
            .ending
            .get_mut()
            .take()
            .map(|ending| ending.recv_timeout(MAX_ENDING));
    }
}
