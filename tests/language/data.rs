//! Tuples, arrays, structs, enums and constant tables.

use warpsmith::prelude::*;

#[device]
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Particle {
    mass: f32,
    id: u8,
    cell: [i16; 2],
}

#[device]
#[derive(Clone, Copy, PartialEq)]
#[repr(i16)]
enum Level {
    Low = -3,
    Middle,
    High = 1 << 9,
}

#[device]
#[derive(Clone, Copy)]
enum Step {
    Add(u32),
    Shift { by: u8, left: bool },
    Stop,
}

#[device]
struct Marker;

#[device]
struct Stack<T, const N: usize> {
    items: [T; N],
    length: usize,
}

#[device]
impl<T: Copy + Default, const N: usize> Stack<T, N> {
    const CAPACITY: usize = N;

    fn new() -> Self {
        Self {
            items: [T::default(); N],
            length: 0,
        }
    }

    fn push(&mut self, item: T) -> Result<(), T> {
        if self.length == Self::CAPACITY {
            return Err(item);
        }
        self.items[self.length] = item;
        self.length += 1;
        Ok(())
    }

    fn pop(&mut self) -> Option<T> {
        self.length = self.length.checked_sub(1)?;
        Some(self.items[self.length])
    }
}

const PRIMES: [u16; 6] = [2, 3, 5, 7, 11, 13];
const ROWS: [&[u8]; 3] = [&[], &[1, 2], b"abc"];
const PROGRAM: &[Step] = &[
    Step::Add(3),
    Step::Shift { by: 2, left: true },
    Step::Shift { by: 1, left: false },
    Step::Stop,
];
static GRID: [[(i8, f64); 2]; 2] = [[(1, 0.5), (-2, 1.5)], [(3, 2.5), (-4, 3.5)]];
static NAMED: [(&str, Option<&u8>); 2] = [("one", Some(&1)), ("none", None)];
const EMPTY: Stack<u8, 2> = Stack {
    items: [9; 2],
    length: 0,
};

#[device]
const fn square(x: u32) -> u32 {
    x * x
}

agree! {
    fn a_field_set_under_a_condition_keeps_its_last_value(a: u8, b: f32) {
        let mut particle = Particle { id: a, ..Default::default() };
        if a > 2 {
            particle.mass = b;
            particle.cell[1] = 4;
        }
        let copy = Particle { cell: [7, particle.cell[1]], ..particle };
        particle.mass = 2.0;
        particle.cell[usize::from(a % 2)] -= 1;
        (particle.mass, particle.cell, copy.mass, copy.id, copy.cell)
    }

    fn aggregates_are_the_results_of_branches(a: u8, b: i16) {
        let (particle, nested) = if a > 3 {
            (Particle { mass: 1.0, id: a, cell: [b, 1] }, ([[a, 1], [2, 3]], ()))
        } else {
            (
                Particle::default(),
                match b {
                    0 => ([[0; 2]; 2], ()),
                    _ => ([[4, 5], [a, a]], ()),
                },
            )
        };
        let Marker {} = if a > 1 { Marker } else { Marker {} };
        (particle.mass, particle.cell, nested)
    }

    fn nested_arrays_are_indexed_at_run_time(i: usize, j: usize, x: u16) {
        let mut grid = [[x; 3]; 4];
        grid[i][j] += 1;
        let row = grid[i];
        grid[j] = [1, 2, 3];
        grid[3][i % 3] = row[j];
        let old = grid;
        grid = [grid[1], grid[0], row, grid[j]];
        (grid, old[j], [x, 2, 3][j])
    }

    fn arrays_of_enums_and_bools_are_indexed_at_run_time(i: usize, x: u32) {
        let (mut options, mut steps, mut flags) = ([None; 4], [Step::Stop; 3], [false; 5]);
        options[i % 4] = Some((x, x as u8));
        steps[i % 3] = Step::Shift { by: x as u8, left: x > 2 };
        flags[i % 5] |= x > 1;
        let taken = options[x as usize % 4].take();
        (
            options,
            taken,
            flags,
            match steps[x as usize % 3] {
                Step::Shift { by, left: true } => by,
                _ => 0,
            },
        )
    }

    fn an_array_of_results_learns_its_variants_late(i: usize, x: u8) {
        let mut results = [u8::try_from(300u32).map_err(|_| 1u64), 7u8.checked_add(1).ok_or(2)];
        let mut options = [x.checked_add(0).filter(|_| false).map(|_| Particle::default()); 2];
        let mut flags = [false.then(|| 1u64); 2];
        results[i % 2] = if x > 3 { Ok(x) } else { Err(u64::MAX) };
        options[i % 2] = Some(Particle { id: x, ..Particle::default() });
        flags[i % 2] = Some(u64::MAX - 1);
        (results, options[1].map(|particle| particle.id), flags)
    }

    fn a_result_of_a_method_has_room_for_its_other_variant(x: u32) {
        let mut results = [Some(x).ok_or(1u8); 2];
        results[x as usize % 2] = Err(3);
        let (mut first, second) = (Some(x).ok_or(1u8), Err(2));
        if x > 9 {
            first = second;
        }
        let mut narrowed = [u8::try_from(1u32), u8::try_from(2u32)];
        narrowed[x as usize % 2] = u8::try_from(x);
        (results, *if x > 3 { &first } else { &second }, narrowed.map(Result::ok))
    }

    fn results_that_saw_different_variants_share_a_layout(x: u32) {
        let (failed, either) = (None::<u32>.ok_or(x as u8), (x > 3).then_some(x).ok_or(1u8));
        let wide = *(x > 2).then_some(&Ok::<i128, u8>(-1)).unwrap_or(&None.ok_or(4));
        let mut mapped = [x, 1].map(Ok);
        mapped[x as usize % 2] = Err(u64::MAX);
        (*[&failed, &either][x as usize % 2], wide, mapped)
    }

    fn enums_cast_to_their_discriminants(a: u8) {
        let level = [Level::Low, Level::Middle, Level::High][usize::from(a % 3)];
        (level as i64, level as u8, Level::High as u32, level == Level::Middle)
    }

    fn tables_are_indexed_at_run_time(i: usize, j: usize) {
        const SQUARES: [u32; 3] = [square(1), square(2), square(3)];
        static LOCAL: &[f32] = &[0.5, 1.5];
        let (name, number) = NAMED[i % 2];
        (
            PRIMES[i % 6],
            PRIMES.get(j),
            GRID[i % 2][j % 2],
            ROWS[i % 3].get(j),
            SQUARES[j % 3] + square(i as u32),
            LOCAL[i % 2],
            name == "one",
            number,
        )
    }

    fn a_table_of_enums_drives_a_loop(a: u32, from: usize) {
        let mut x = a;
        for step in &PROGRAM[from % 4..] {
            x = match *step {
                Step::Add(n) => x + n,
                Step::Shift { by, left: true } => x << by,
                Step::Shift { by, .. } => x >> by,
                Step::Stop => break,
            };
        }
        x
    }

    fn each_use_of_a_constant_is_a_new_value(a: u8) {
        let (mut primes, mut stack) = (PRIMES, EMPTY);
        primes[usize::from(a % 6)] = 0;
        let pushed = stack.push(a);
        (primes, PRIMES[1], pushed, stack.items, EMPTY.items, const { square(9) + 1 })
    }

    fn a_generic_struct_holds_a_stack(a: u32, n: u8) {
        let mut stack = Stack::<(u32, bool), 4>::new();
        let mut refused = None;
        for i in 0..u32::from(n % 7) {
            refused = stack.push((a + i, i == 1)).err().or(refused);
        }
        (stack.pop(), stack.pop(), stack.length, refused)
    }

    fn aggregates_compare_field_by_field(a: f32, b: f32, c: u8) {
        let (p, q) = (Particle { mass: a, id: c, cell: [1, 2] }, Particle { mass: b, id: 2, cell: [1, c.into()] });
        let (s, t) = (&[c, 1, 2][..usize::from(c % 4)], &[c, 1][..]);
        (
            [
                p == q,
                p != q,
                p < q,
                p >= q,
                (a, c) <= (b, 3),
                [a, b] > [b, a],
                Some(a) < Some(b),
                None < Some(a),
                s == t,
                s < t,
                *s == [c],
            ],
            p.partial_cmp(&q),
            s.cmp(t),
        )
    }

    fn mem_swaps_replaces_and_takes(a: u32, i: usize) {
        use std::mem;
        let (mut x, mut items, mut particle) = (a, [1, 2, 3], Particle { mass: 1.0, id: 2, cell: [3, 4] });
        mem::swap(&mut x, &mut items[i % 3]);
        let old = (mem::replace(&mut items[0], 9), mem::take(&mut particle).id, core::mem::take(&mut x));
        // SAFETY: any bits are valid bytes.
        (x, items, old, particle.cell, unsafe { mem::transmute::<[u32; 3], [u16; 6]>(items) })
    }

    fn empty_arrays_and_units_take_no_room(i: usize) {
        let (empty, units): ([u32; 0], _) = ([], [(); 3]);
        (empty.get(i).copied(), empty.iter().sum::<u32>(), empty.len(), units.get(i).is_some(), empty[..i.min(1)].len())
    }
}
