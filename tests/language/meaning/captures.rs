//! Which places a closure captures, where references lead to them.

/// A closure borrows `*self.data`, and `self.data` is then pointed elsewhere. Rust reads the first
/// slice.
mod closure_captures_behind_reference {
    use warpsmith::prelude::*;

    #[device]
    struct Cursor<'a> {
        data: &'a [u32],
    }

    #[device]
    impl Cursor<'_> {
        fn pair(&mut self) -> u32 {
            let items = (0..2).map(|index| self.data[index]);
            self.data = &self.data[2..];
            items.sum()
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Cursor {
            data: &[value, 1, 50, 60],
        }
        .pair()
    }

    agrees!(case);
}

/// Rust captures the fields of a one-variant enum apart: it borrows the first and moves the second.
mod closure_captures_fields_of_only_variant {
    use warpsmith::prelude::*;

    #[device]
    struct Ticket(u32);

    #[device]
    enum Only {
        Pair(u32, Ticket),
    }

    #[device]
    fn case(value: u32) -> u32 {
        let mut only = Only::Pair(value, Ticket(2));
        let redeem = || {
            let Only::Pair(ref mut total, ticket) = only;
            *total += ticket.0;
        };
        redeem();
        let Only::Pair(total, _) = only;
        total
    }

    agrees!(case);
}

/// A pattern borrows through the `&mut` in a captured `Option`. Rust borrows the option, so the
/// assignment reaches it.
mod pattern_through_reference_taken_for_move {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let mut pair = (value, 1);
        let mut slot = Some(&mut pair);
        let mut once = || {
            if let Some((first, _)) = slot {
                *first += 10;
            }
            slot = None;
        };
        once();
        once();
        pair.0
    }

    agrees!(case);
}

/// The coercion of `cursor` to `&[u32]` captures `**cursor`, so the closure keeps the whole slice.
mod coercion_captures_outer_reference {
    use warpsmith::prelude::*;

    #[device]
    fn total(items: &[u32]) -> u32 {
        items.iter().sum()
    }

    #[device]
    fn case(value: u32) -> u32 {
        let items = [value, 2, 3];
        let cursor = &mut &items[..];
        let whole = || total(cursor);
        *cursor = &items[1..];
        whole()
    }

    agrees!(case);
}

/// A pattern that looks through two references captures `**cursor`, so the closure keeps the whole
/// slice.
mod pattern_captures_outer_reference {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let items = [value, 20, 3];
        let cursor = &mut &items[..];
        let head = || match cursor {
            [first, ..] => *first,
            [] => 0,
        };
        *cursor = &items[1..];
        head()
    }

    agrees!(case);
}

/// A closure that uses `target.x` and `target.bump()` captures `*target`, so it writes to `first`.
mod field_and_method_borrow_the_reference {
    use warpsmith::prelude::*;

    #[device]
    struct Point {
        x: u32,
        y: u32,
    }

    #[device]
    impl Point {
        fn bump(&mut self) {
            self.y += 1;
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let (mut first, mut second) = (Point { x: value, y: 1 }, Point { x: 30, y: 40 });
        let mut target = &mut first;
        let mut step = || {
            target.x += 1;
            target.bump();
        };
        target = &mut second;
        step();
        target.y += 1;
        first.x + second.x * 100
    }

    agrees!(case);
}

/// Each closure captures `*point`, and so keeps its own point after the call that made it.
mod field_and_method_in_array_of_closures {
    use warpsmith::prelude::*;

    #[device]
    struct Point {
        x: u32,
        y: u32,
    }

    #[device]
    impl Point {
        fn sum(&self) -> u32 {
            self.x + self.y
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let (first, second) = (Point { x: value, y: 1 }, Point { x: 4, y: 5 });
        let scores = [&first, &second].map(|point| || point.x + point.sum());
        scores[(value as usize + 1) % 2]()
    }

    agrees!(case);
}

/// The inner `move` closure holds a reference, which is only read where the option is `Some`.
mod inner_move_closure_aborts_llvm {
    use warpsmith::prelude::*;

    #[device]
    struct Point {
        x: u32,
        y: u32,
    }

    #[device]
    fn case(value: u32) -> u32 {
        let points = [Point { x: value, y: 1 }, Point { x: 4, y: 5 }];
        let scaled = if value > 3 {
            let point = &points[value as usize % 2];
            Some(3u32).map(|factor| move || point.y * factor)
        } else {
            None
        };
        scaled.map_or(points[0].x, |scaled| scaled())
    }

    agrees!(case);
}

/// The inner `move` closure holds a reference, so each call of `total` sees the field as it is
/// then.
mod inner_move_closure_is_memoised {
    use warpsmith::prelude::*;

    #[device]
    struct Point {
        x: u32,
        y: u32,
    }

    #[device]
    fn total(point: &Point) -> u32 {
        (0..3)
            .map(|row| {
                (0..4)
                    .map(move |column| point.x * row + column)
                    .sum::<u32>()
            })
            .sum()
    }

    #[device]
    fn case(value: u32) -> u32 {
        let mut point = Point { x: 1, y: 0 };
        let before = total(&point);
        point.x = value;
        before + total(&point) * 1000 + point.y
    }

    agrees!(case);
}

/// The inner `move` closure copies the reference `point`, and reads its field through that.
mod inner_move_closure_reads_zeros {
    use warpsmith::prelude::*;

    #[device]
    struct Point {
        x: u32,
        y: u32,
    }

    #[device]
    fn case(value: u32) -> u32 {
        let points = [Point { x: value, y: 1 }, Point { x: 4, y: 5 }];
        let rows = points.iter().filter_map(|point| {
            (point.y > 0).then(|| (0..value).map(move |column| point.x + column))
        });
        let mut total = 0;
        for item in rows.flatten() {
            total += item;
        }
        total
    }

    agrees!(case);
}

/// A pattern does not read the tag of an only variant, so the closure captures what its field
/// points at.
mod only_variant_is_borrowed {
    use warpsmith::prelude::*;

    #[device]
    enum Wrapper<'a> {
        Only(&'a u32),
    }

    #[device]
    fn case(value: u32) -> u32 {
        let mut wrapper = Wrapper::Only(&value);
        let read = || {
            let Wrapper::Only(&number) = wrapper;
            number
        };
        wrapper = Wrapper::Only(&100);
        let Wrapper::Only(later) = wrapper;
        read() + *later
    }

    agrees!(case);
}

/// The closure reborrows `source` and `target` for `step`, and borrows both variables to swap them.
mod closure_swaps_buffers {
    use warpsmith::prelude::*;

    #[device]
    fn step(source: &[u32], target: &mut [u32]) {
        target[0] = source[0] * 2 + 1;
    }

    #[device]
    fn case(value: u32) -> u32 {
        let (mut front, mut back) = ([value], [0]);
        let (mut source, mut target) = (&mut front[..], &mut back[..]);
        (0..3).for_each(|_| {
            step(source, target);
            core::mem::swap(&mut source, &mut target);
        });
        source[0]
    }

    agrees!(case);
}

/// The closure reborrows `*point`. It neither moves nor changes the variable `point`.
mod closure_writes_field_and_passes_reference {
    use warpsmith::prelude::*;

    #[device]
    struct Point {
        x: u32,
        y: u32,
    }

    #[device]
    fn bump(point: &mut Point) {
        point.y += 1;
    }

    #[device]
    fn case(value: u32) -> u32 {
        let mut owned = Point { x: value, y: 1 };
        let point = &mut owned;
        (0..3).for_each(|step| {
            point.x += step;
            bump(point);
        });
        owned.x + owned.y
    }

    agrees!(case);
}

/// The closure only reads through `self`.
mod generic_self_in_closure {
    use warpsmith::prelude::*;

    #[device]
    struct Row<const N: usize> {
        items: [u32; N],
    }

    #[device]
    impl<const N: usize> Row<N> {
        fn get(&self, index: usize) -> u32 {
            self.items[index]
        }

        fn score(&mut self) -> u32 {
            (0..N)
                .map(|index| self.items[index].pow(2) + self.get(index))
                .sum()
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Row { items: [value, 2] }.score()
    }

    agrees!(case);
}

/// The inner closure copies the reference `config`, and needs nothing of the outer closure.
mod inner_move_closure_outlives_outer {
    use warpsmith::prelude::*;

    #[device]
    struct Config<'a> {
        weight: &'a u32,
    }

    #[device]
    fn case(value: u32) -> u32 {
        let config = &Config { weight: &value };
        let scaled = Some(3u32)
            .map(|factor| move || *config.weight * factor)
            .unwrap();
        scaled()
    }

    agrees!(case);
}

/// The closure captures `*self`, and so outlives the call of `scaled`.
mod returned_closure_uses_field_and_method {
    use warpsmith::prelude::*;

    #[device]
    struct Point {
        x: u32,
        y: u32,
    }

    #[device]
    impl Point {
        fn sum(&self) -> u32 {
            self.x + self.y
        }

        fn scaled(&self) -> impl Iterator<Item = u32> {
            (0..3).map(|factor| self.x * factor + self.sum())
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Point { x: value, y: 1 }.scaled().sum()
    }

    agrees!(case);
}

/// A typed `let` coerces `&mut &u32` to `&u32`. Rust's closure captures `**cursor`, and does not
/// see the later assignment.
mod let_captures_outer_reference {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let mut current = &value;
        let cursor = &mut current;
        let read = || {
            let item: &u32 = cursor;
            *item
        };
        *cursor = &1;
        read()
    }

    agrees!(case);
}

/// A cast coerces `&mut &[u32; 1]` to `&[u32; 1]`. Rust's closure captures `**cursor`, and does not
/// see the later assignment.
mod cast_captures_outer_reference {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let items = [value];
        let mut current = &items;
        let cursor = &mut current;
        let read = || (cursor as &[u32; 1])[0];
        *cursor = &[1];
        read()
    }

    agrees!(case);
}

/// A literal pattern looks through both references. Rust's closure captures `**cursor`, and gives
/// 1.
mod literal_pattern_captures_outer_reference {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let mut current = &value;
        let cursor = &mut current;
        let classify = || match cursor {
            7 => 1,
            _ => 2,
        };
        *cursor = &1;
        classify()
    }

    agrees!(case);
}

/// A pattern goes through a reference, a field and another reference. Rust's closure captures
/// `*(*state).0`, and gives 1.
mod pattern_stops_before_reference_in_field {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let mut pair = (&value, 1);
        let state = &mut pair;
        let classify = || match state {
            (5..=7, _) => 1,
            _ => 2,
        };
        state.0 = &1;
        classify()
    }

    agrees!(case);
}

/// Rust's closure captures what the field of an only variant points at, and does not see the later
/// assignment.
mod reference_in_only_variant {
    use warpsmith::prelude::*;

    #[device]
    enum Source<'a> {
        Borrowed(&'a u32),
    }

    #[device]
    fn case(value: u32) -> u32 {
        let mut source = Source::Borrowed(&value);
        let handle = &mut source;
        let read = || {
            let Source::Borrowed(&number) = *handle;
            number
        };
        *handle = Source::Borrowed(&1);
        read()
    }

    agrees!(case);
}

/// A `&str` is a reference. Rust's closure captures `*settings.name`, and does not see the later
/// assignment.
mod string_is_not_a_reference {
    use warpsmith::prelude::*;

    #[device]
    struct Settings {
        name: &'static str,
    }

    #[device]
    fn is_relu(name: &str) -> bool {
        name == "relu"
    }

    #[device]
    fn case(_value: u32) -> u32 {
        let settings = &mut Settings { name: "relu" };
        let was_relu = || is_relu(settings.name);
        settings.name = "tanh";
        was_relu() as u32
    }

    agrees!(case);
}

/// Rust's closure captures `*name`, so it can outlive the parameter.
mod returned_closure_reborrows_string {
    use warpsmith::prelude::*;

    #[device]
    fn matcher(name: &str) -> impl Fn() -> bool {
        || &*name == "relu"
    }

    #[device]
    fn case(_value: u32) -> u32 {
        matcher("relu")() as u32
    }

    agrees!(case);
}

/// A closure moves an array of an `impl Trait`, which is then assigned again. Rust keeps the moved
/// value.
mod opaque_moves {
    use warpsmith::prelude::*;
    #[device]
    trait Counter {
        fn bump(&mut self) -> u32;
    }
    #[device]
    impl Counter for u32 {
        fn bump(&mut self) -> u32 {
            *self += 1;
            *self
        }
    }
    #[device]
    fn make(start: u32) -> impl Counter {
        start
    }
    #[device]
    fn case(value: u32) -> u32 {
        let mut pair = [make(value)];
        let finish = || {
            pair[0].bump();
            let mut last;
            [last] = pair;
            last.bump()
        };
        pair = [make(100)];
        finish()
    }

    agrees!(case);
}

/// A closure in a provided method moves an array of `Self`, which is then assigned again. Rust
/// keeps the moved value.
mod provided_method_moves {
    use warpsmith::prelude::*;
    #[device]
    trait Counter: Sized {
        fn bump(&mut self) -> u32;
        fn race(self, other: Self) -> u32 {
            let mut pair = [self];
            let finish = || {
                pair[0].bump();
                let mut last;
                [last] = pair;
                last.bump()
            };
            pair = [other];
            finish()
        }
    }
    #[device]
    impl Counter for u32 {
        fn bump(&mut self) -> u32 {
            *self += 1;
            *self
        }
    }
    #[device]
    fn case(value: u32) -> u32 {
        value.race(100)
    }

    agrees!(case);
}

/// A closure copies a number out of an enum through an or-pattern, and is cloned. Rust only borrows
/// the enum.
mod or_pattern_capture {
    use warpsmith::prelude::*;
    #[device]
    enum Job {
        Read(u32),
        Write(u32),
    }
    #[device]
    impl Clone for Job {
        fn clone(&self) -> Self {
            Job::Read(0)
        }
    }
    #[device]
    fn case(value: u32) -> u32 {
        let job = Job::Write(value);
        let _spare = job.clone();
        let size = || match job {
            Job::Read(size) | Job::Write(size) => size,
        };
        size.clone()()
    }

    agrees!(case);
}

/// Two closures from one body each move an array by a destructuring assignment. In Rust each has
/// its own.
mod moved_capture_shares_slot {
    use warpsmith::prelude::*;
    #[device]
    struct Count(u32);
    #[device]
    fn case(value: u32) -> u32 {
        let [first, second] = [1, 2].map(|start| {
            let mut counts = [Count(start), Count(start)];
            counts[value as usize % 2].0 += 10;
            || {
                counts[0].0 += 1;
                let last;
                [_, last] = counts;
                last.0
            }
        });
        first() * 100 + second()
    }

    agrees!(case);
}
