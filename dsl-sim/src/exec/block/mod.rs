//! A resident block, whose storage is reused by the blocks that follow it.

mod barrier;
pub mod cluster;
mod matrix;
pub mod report;
mod team;
mod warp;

use super::cycle::{Activity, Cycle};
use super::thread::access::Surroundings;
use super::thread::{Stop, Thread};
use super::world::{Run, World};
use crate::SM_COUNT;
use crate::check::{BlockChecks, LaunchChecks, Witness};
use crate::fault::Faulty;
use crate::hardware::{BARRIERS, MAX_THREADS, WARP, WARPGROUP};
use crate::memory::{BlockMemory, Stack, View};
use crate::plan::{Plan, block_index};
use crate::program::{Op, Position, Program, Reg, Registers, set_bits};
use crate::random::fingerprint;
use barrier::Meeting;
use cluster::Commons;
use warp::Warp;

/// The register files of a block's threads.
pub struct Files {
    words: Vec<u64>,
    stride: usize,
}

impl Files {
    pub fn of(&mut self, rank: usize) -> Registers<'_> {
        Registers(&mut self.words[rank * self.stride..][..self.stride])
    }

    pub fn get(&self, rank: usize, reg: Reg) -> u64 {
        self.words[rank * self.stride + reg.0 as usize]
    }
}

/// Threads are known by their rank, which is their linear index in the block.
pub struct Block {
    pub index: [u32; 3],
    pub rank_in_cluster: usize,
    pub threads: Vec<Thread>,
    pub files: Files,
    pub warps: Vec<Warp>,
    pub barriers: [Meeting; BARRIERS],
    /// The warps with a thread that has not exited.
    pub live_warps: u32,
    /// The threads that run in the next round.
    ready: Vec<usize>,
    /// The list of the round before, kept for its capacity.
    spare: Vec<usize>,
    /// The threads that wait there.
    pub at_cluster_barrier: Vec<usize>,
    /// How many registers each warpgroup's threads have, and how many have been given up.
    pub registers: [u32; MAX_THREADS as usize / WARPGROUP],
    pub spare_registers: u32,
    /// `None` with the checks off.
    pub checks: Option<BlockChecks>,
    watch: Watch,
}

/// What threads need of their launch when they meet.
pub struct Stage<'a> {
    pub plan: &'a Plan,
    pub ops: &'a [Op],
    pub checks: Option<&'a mut LaunchChecks>,
}

/// What a block has done since it was last inspected.
#[derive(Default)]
struct Watch {
    polled: bool,
    computed: bool,
    cycle: Cycle,
}

/// What the thread with this rank, in the block with that rank in its cluster, can reach.
#[inline]
pub(super) fn surroundings<'a>(
    Run {
        plan,
        random,
        checks,
    }: &'a mut Run,
    World {
        heap,
        monitor,
        checker,
        ..
    }: &'a mut World,
    commons: &'a mut Commons,
    own_checks: &'a mut Option<BlockChecks>,
    block: usize,
    rank: usize,
) -> Surroundings<'a, 'a> {
    let witness = match (checker, checks, own_checks) {
        (Some(machine), Some(launch), Some(block)) => Some(Witness {
            machine,
            launch,
            block,
            shared: &mut commons.checks,
            plan,
            random,
            rank,
        }),
        _ => None,
    };
    let variables = &plan.launch.kernel.variables;
    let parameters = &plan.parameters;
    let shared = &plan.shared;
    let view = View {
        heap,
        variables,
        parameters,
        shared,
        block: &commons.memory[block],
        cluster: &commons.memory,
        rank,
        stack: Stack::default(),
    };
    Surroundings {
        view,
        monitor,
        mbarriers: (&mut commons.mbarriers, block),
        witness,
    }
}

impl Block {
    /// A block with no thread running, if the host has the memory.
    pub fn new(plan: &Plan, rank_in_cluster: usize) -> Option<Self> {
        let threads = plan.order.len();
        let kernel = &plan.launch.kernel;
        let mut files = Files {
            words: Vec::new(),
            stride: kernel.program.registers.len(),
        };
        files.words.try_reserve_exact(threads * files.stride).ok()?;
        Some(Self {
            index: [0; 3],
            rank_in_cluster,
            threads: (0..threads).map(|_| Thread::default()).collect(),
            files,
            warps: Vec::new(),
            barriers: Default::default(),
            live_warps: 0,
            ready: Vec::new(),
            spare: Vec::new(),
            at_cluster_barrier: Vec::new(),
            registers: Default::default(),
            spare_registers: 0,
            checks: None,
            watch: Watch::default(),
        })
    }

    /// Becomes a block of the cluster with this linear index.
    pub fn start(&mut self, Run { plan, checks, .. }: &Run, cluster: u64) {
        let launch = &plan.launch;
        let threads = self.threads.len();
        let first = cluster * plan.cluster_blocks as u64;
        let linear = first + self.rank_in_cluster as u64;
        if let Some(checks) = checks {
            self.checks.get_or_insert_default().start(
                checks,
                linear,
                first..first + plan.cluster_blocks as u64,
                threads,
            );
        }
        let program = &launch.kernel.program;
        self.index = block_index(linear, launch.blocks, launch.cluster);
        let mut position = Position {
            thread: [0; 3],
            threads: launch.threads,
            block: self.index,
            blocks: launch.blocks,
            rank: 0,
            cluster: launch.cluster,
            multiprocessor: (linear % u64::from(SM_COUNT)) as u32,
            dynamic_shared_bytes: launch.dynamic_shared_bytes as u32,
        };
        let mut first = program.registers.clone();
        program
            .block_specials
            .iter()
            .for_each(|&(reg, special)| first[reg.0 as usize] = special(&position).into());
        self.files.words.clear();
        for (rank, &thread) in plan.thread_indices.iter().enumerate() {
            (position.rank, position.thread) = (rank as u32, thread);
            self.files.words.extend_from_slice(&first);
            let mut registers = self.files.of(rank);
            for &(reg, special) in &program.specials {
                registers[reg] = special(&position).into();
            }
        }
        self.threads.fill_with(Thread::default);
        self.warps.clear();
        self.warps.extend(
            (0..threads)
                .step_by(WARP)
                .map(|first| Warp::new(WARP.min(threads - first))),
        );
        self.live_warps = self.warps.len() as u32;
        self.barriers = Default::default();
        self.registers.fill(launch.kernel.registers);
        self.spare_registers = 0;
        self.ready.clone_from(&plan.order);
        self.watch = Watch::default();
    }

    pub fn finished(&self) -> bool {
        self.live_warps == 0
    }

    /// Whether no thread can run.
    pub fn is_idle(&self) -> bool {
        self.ready.is_empty()
    }

    /// Gives each ready thread a turn. If the round is `irregular`, that is in a new order, and not
    /// for every warp.
    pub fn round(
        &mut self,
        run: &mut Run,
        world: &mut World,
        commons: &mut Commons,
        irregular: bool,
    ) -> Faulty<()> {
        let mut running = std::mem::replace(&mut self.ready, std::mem::take(&mut self.spare));
        let kernel = run.plan.launch.kernel.clone();
        let mut resting = 0;
        if irregular {
            run.random.shuffle(&mut running);
            resting = run.random.sparse_bits();
        }
        for rank in running.drain(..) {
            if resting >> (rank / WARP) & 1 != 0 {
                self.ready.push(rank);
            } else {
                self.turn(rank, &kernel.program, run, world, commons)
                    .map_err(|fault| self.blame(fault, &run.plan, rank))?;
            }
        }
        self.spare = running;
        self.release_active_masks(run.plan.ops());
        Ok(())
    }

    #[inline]
    fn turn(
        &mut self,
        rank: usize,
        program: &Program,
        run: &mut Run,
        world: &mut World,
        commons: &mut Commons,
    ) -> Faulty<()> {
        let around = &mut surroundings(
            run,
            world,
            commons,
            &mut self.checks,
            self.rank_in_cluster,
            rank,
        );
        let stop = self.threads[rank].run(program, self.files.of(rank), around)?;
        let stage = &mut Stage {
            plan: &run.plan,
            ops: &program.ops,
            checks: run.checks.as_mut(),
        };
        match stop {
            Stop::Quantum => {
                self.watch.computed = true;
                self.ready.push(rank);
            }
            Stop::Poll => {
                self.watch.polled = true;
                self.ready.push(rank);
            }
            Stop::Yield => self.ready.push(rank),
            Stop::Barrier(barrier) => self.reach_barrier(stage, rank, barrier)?,
            Stop::ArriveInCluster { releases } => {
                self.arrive_in_cluster(rank, releases, &mut commons.barrier)?
            }
            Stop::WaitForCluster => self.wait_for_cluster(rank, &commons.barrier)?,
            Stop::Collective(collective) => self.reach_collective(stage, rank, collective)?,
            Stop::Team(team) => self.reach_team(rank, team, run, world, commons)?,
            Stop::ActiveMask => self.warps[rank / WARP].at_active_mask |= 1 << (rank % WARP),
            Stop::Exit => {
                world.monitor.end();
                commons.barrier.retire(self.threads[rank].arrival);
                self.exit(stage, rank)?;
            }
        }
        Ok(())
    }

    /// Retires a thread, which the others then no longer wait for.
    fn exit(&mut self, stage: &mut Stage, rank: usize) -> Faulty<()> {
        let warp = rank / WARP;
        self.threads[rank].exited = true;
        self.warps[warp].live &= !(1 << (rank % WARP));
        if self.warps[warp].live == 0 {
            self.live_warps -= 1;
            return (0..BARRIERS).try_for_each(|id| self.try_release(stage, id));
        }
        self.try_arrive(stage, warp)?;
        set_bits(self.warps[warp].at_collective)
            .try_for_each(|lane| self.try_collective(stage, warp, lane))
    }

    pub fn wake(&mut self, warp: usize, lanes: u32) {
        self.ready
            .extend(set_bits(lanes).map(|lane| warp * WARP + lane));
    }

    pub fn wake_thread(&mut self, rank: usize) {
        self.ready.push(rank);
    }

    /// The op that a thread stopped at.
    pub fn op_of<'p>(&self, ops: &'p [Op], rank: usize) -> &'p Op {
        &ops[self.threads[rank].at]
    }

    /// A hash of each thread's state, by rank.
    pub fn states(&mut self, memory: &mut BlockMemory) -> impl Iterator<Item = u64> {
        let Self { threads, files, .. } = self;
        threads.iter_mut().enumerate().map(|(rank, thread)| {
            *thread.fingerprint.get_or_insert_with(|| {
                let registers = files.of(rank).0.iter().copied();
                fingerprint(
                    registers
                        .chain(memory.local_words(rank))
                        .chain(thread.stack.iter_mut().flat_map(|stack| stack.words()))
                        .chain([thread.next as u64]),
                )
            })
        })
    }

    /// What the block has been doing, given that nothing in memory has changed since it was last
    /// told to `forget`.
    pub fn inspect(&mut self, memory: &mut BlockMemory) -> Activity {
        let threads = fingerprint(self.states(memory));
        let Self {
            ready, barriers, ..
        } = self;
        let runnable = ready.iter().fold(0u64, |set, &rank| {
            set.wrapping_add(fingerprint([rank as u64]))
        });
        let state = fingerprint(
            barriers
                .iter()
                .map(|meeting| meeting.arrived.into())
                .chain([threads, runnable]),
        );

        let Watch {
            polled,
            computed,
            cycle,
        } = &mut self.watch;
        match (
            cycle.repeats(state),
            std::mem::take(polled),
            std::mem::take(computed),
        ) {
            (true, ..) => Activity::Cycling,
            (false, true, false) => Activity::Polling,
            _ => Activity::Working,
        }
    }

    pub fn forget(&mut self) {
        self.watch = Watch::default();
    }
}
