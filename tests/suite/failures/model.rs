//! Random programs of threads, streams, events, graphs, copies and kernels, some of which panic.
//!
//! A read gives the model's values, or an error exactly when it depends on a failure.
//! `SUITE_PROGRAMS=10000` runs more.

use super::one;
use crate::device;
use crate::random::Rng;
use std::collections::BTreeSet;
use std::ops::Range;
use std::thread;
use warpsmith::prelude::*;
use warpsmith::{Graph, Result, Stream};

const LEN: usize = 6;

/// Unless `code` is 0 it panics after the first element.
#[kernel]
fn mix(source: &[u32], target: &mut [u32], keeps: bool, code: u32) {
    let sum: u32 = source.iter().sum();
    for value in target {
        *value = if keeps { *value * 3 + sum } else { sum + 1 };
        assert!(code == 0, "failure {code}.");
    }
}

/// An element's value, or the codes of the failures that it depends on.
type Element = std::result::Result<u32, BTreeSet<u32>>;

fn causes<'a>(elements: impl IntoIterator<Item = &'a Element>) -> BTreeSet<u32> {
    elements
        .into_iter()
        .filter_map(|element| element.as_ref().err())
        .flatten()
        .copied()
        .collect()
}

struct Modelled {
    buffer: Buffer<u32>,
    model: Vec<Element>,
}

/// Work on parts of two buffers.
struct Work {
    source: (usize, Range<usize>),
    target: (usize, Range<usize>),
    action: Action,
}

#[derive(Clone, Copy)]
enum Action {
    Copy,
    Fill,
    Mix { keeps: bool, code: u32 },
}

/// One thread's part of a program. It has its buffers to itself, and shares the streams.
struct Actor<'a> {
    rng: Rng,
    buffers: &'a mut [Modelled],
    streams: &'a [Stream],
    graphs: Vec<(Graph, Vec<Work>)>,
    /// The failures that depended on no other.
    first_causes: BTreeSet<u32>,
    errors: String,
}

impl Actor<'_> {
    fn part(&mut self) -> Range<usize> {
        let start = self.rng.below(2) * self.rng.below(LEN);
        start..LEN - self.rng.below(2) * self.rng.below(LEN - start)
    }

    fn work(&mut self) -> Work {
        let count = self.buffers.len();
        let source = self.rng.below(count);
        let target = (source + 1 + self.rng.below(count - 1)) % count;
        let code = if self.rng.below(4) == 0 {
            1 + self.rng.below(1 << 30) as u32
        } else {
            0
        };
        let mixes = [true, false].map(|keeps| Action::Mix { keeps, code });
        let action = self
            .rng
            .pick(&[Action::Copy, Action::Fill, mixes[0], mixes[1]]);
        let read = self.part();
        let start = self.rng.below(LEN - read.len() + 1);
        let written = if matches!(action, Action::Copy) {
            start..start + read.len()
        } else {
            self.part()
        };
        Work {
            source: (source, read),
            target: (target, written),
            action,
        }
    }

    fn queue(&mut self, stream: &Stream, work: &Work) -> Result<()> {
        let [source, target] = self
            .buffers
            .get_disjoint_mut([work.source.0, work.target.0])
            .unwrap();
        let source = source.buffer.slice(work.source.1.clone())?;
        let mut target = target.buffer.slice_mut(work.target.1.clone())?;
        match work.action {
            Action::Copy => stream.copy(&mut target, &source),
            Action::Fill => stream.fill_zero(&mut target),
            Action::Mix { keeps: true, code } => {
                mix::launch(stream, one(), &source, &mut target, true, code)
            }
            Action::Mix { keeps: false, code } => mix::launch(
                stream,
                one(),
                &source,
                &mut target.overwritten(),
                false,
                code,
            ),
        }
    }

    fn predict(&mut self, work: &Work) {
        let source = self.buffers[work.source.0].model[work.source.1.clone()].to_vec();
        let target = &mut self.buffers[work.target.0].model[work.target.1.clone()];
        let (keeps, code) = match work.action {
            Action::Copy => return target.clone_from_slice(&source),
            Action::Fill => return target.fill(Ok(0)),
            Action::Mix { keeps, code } => (keeps, code),
        };
        let mut causes = causes(source.iter().chain(target.iter().filter(|_| keeps)));
        if causes.is_empty() && code != 0 {
            causes.insert(code);
            self.first_causes.insert(code);
        }
        if !causes.is_empty() {
            return target.fill(Err(causes));
        }
        let sum: u32 = source.into_iter().flatten().fold(0, u32::wrapping_add);
        for value in target {
            *value = Ok(if keeps {
                value.clone().unwrap().wrapping_mul(3).wrapping_add(sum)
            } else {
                sum.wrapping_add(1)
            });
        }
    }

    fn note(&mut self, outcome: Result<()>) {
        if let Err(error) = outcome {
            assert_eq!(error.kind(), ErrorKind::Panic, "{error}");
            self.errors += &error.to_string();
        }
    }

    fn read(&mut self, index: usize, part: Range<usize>) -> Result<()> {
        let Modelled { buffer, model } = &self.buffers[index];
        let expected = &model[part.clone()];
        match buffer.slice(part)?.to_vec() {
            Ok(values) => assert_eq!(Vec::from_iter(values.into_iter().map(Ok)), expected),
            Err(error) => {
                let text = error.to_string();
                let is_named = |code: &u32| {
                    text.lines()
                        .next()
                        .unwrap()
                        .ends_with(&format!("failure {code}."))
                };
                assert!(
                    causes(expected).iter().any(is_named),
                    "{expected:?} gives {text}"
                );
                self.note(Err(error));
            }
        }
        Ok(())
    }

    fn accept(&mut self, index: usize) -> Result<()> {
        let Modelled { buffer, model } = &mut self.buffers[index];
        let failure = buffer.accept_spoiled()?;
        assert_eq!(failure.is_some(), !causes(&*model).is_empty());
        for (element, value) in model.iter_mut().zip(buffer.to_vec()?) {
            assert!(element.is_err() || *element == Ok(value));
            *element = Ok(value);
        }
        self.note(failure.map_or(Ok(()), Err));
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        let streams = self.streams;
        let [stream, other] = [(); 2].map(|()| &streams[self.rng.below(streams.len())]);
        let index = self.rng.below(self.buffers.len());
        let part = self.part();
        match self.rng.below(16) {
            0 | 1 => self.read(index, part)?,
            2 => self.accept(index)?,
            3 => other.wait(&stream.record()?)?,
            4 => self.note(stream.synchronize()),
            5 => {
                let value = self.rng.below(100) as u32;
                self.buffers[index]
                    .buffer
                    .slice_mut(part.clone())?
                    .copy_from_slice(&vec![value; part.len()])?;
                self.buffers[index].model[part].fill(Ok(value));
            }
            6 => {
                // A capture takes the work of every thread, so it needs a stream of its own.
                let own = stream.device().stream()?;
                let works = Vec::from_iter((0..1 + self.rng.below(4)).map(|_| self.work()));
                let graph =
                    own.capture(|| works.iter().try_for_each(|work| self.queue(&own, work)))?;
                self.graphs.push((graph, works));
            }
            7..=9 if !self.graphs.is_empty() => {
                let (graph, works) = self.graphs.swap_remove(self.rng.below(self.graphs.len()));
                graph.launch()?;
                works.iter().for_each(|work| self.predict(work));
                self.graphs.push((graph, works));
            }
            _ => {
                let work = self.work();
                self.queue(stream, &work)?;
                self.predict(&work);
            }
        }
        Ok(())
    }

    fn run(mut self) -> Result<()> {
        (0..self.rng.below(30)).try_for_each(|_| self.step())?;
        if self.rng.below(2) == 0 {
            (0..self.buffers.len()).try_for_each(|index| self.read(index, 0..LEN))?;
        }
        self.note(self.streams[0].device().synchronize());
        let is_told = |code| {
            self.errors.contains(&format!("failure {code}."))
                || self.errors.contains("more launches")
        };
        assert!(
            self.first_causes.iter().all(is_told),
            "{:?} are not all in: {}",
            self.first_causes,
            self.errors
        );
        Ok(())
    }
}

/// In each round the buffers are dealt out to new threads.
fn program(device: &Device, seed: u64) -> Result<()> {
    let mut rng = Rng(seed);
    let streams = (0..1 + rng.below(3))
        .map(|_| device.stream())
        .collect::<Result<Vec<_>>>()?;
    let new = |_| {
        Ok(Modelled {
            buffer: device.zeros(LEN)?,
            model: vec![Ok(0); LEN],
        })
    };
    let mut buffers = (0..6).map(new).collect::<Result<Vec<_>>>()?;
    for _ in 0..1 + rng.below(3) {
        buffers.rotate_left(rng.below(6));
        thread::scope(|scope| {
            for buffers in buffers.chunks_mut(rng.pick(&[2, 3, 6])) {
                let rng = Rng(rng.below(usize::MAX) as u64);
                let actor = Actor {
                    rng,
                    buffers,
                    streams: &streams,
                    graphs: Vec::new(),
                    first_causes: BTreeSet::new(),
                    errors: String::new(),
                };
                thread::Builder::new()
                    .name(format!("seed {seed}"))
                    .spawn_scoped(scope, || actor.run().unwrap())
                    .unwrap();
            }
        });
    }
    Ok(())
}

#[test]
fn every_read_gives_the_models_value_or_the_failure_that_it_depends_on() -> Result<()> {
    let programs = std::env::var("SUITE_PROGRAMS").map_or(200, |count| count.parse().unwrap());
    let device = device();
    (0..programs).try_for_each(|seed| program(&device, seed))
}
