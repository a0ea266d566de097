//! A chain of adapters is stepped and then consumed. Its closures and its source log each call that
//! `core` makes.

use crate::iterator::Chain;
use crate::scope::{Access, Generator};
use crate::types::U32;

/// What an iterator `$I` may override. Each does as `next` would, but for the log.
const OVERRIDES: &str = "
    fn nth(&mut self, n: usize) -> Option<u32> { 2u8.feed(self.log); self.items.nth(n) }
    fn count(self) -> usize { 3u8.feed(self.log); self.items.count() }
    fn last(self) -> Option<u32> { 4u8.feed(self.log); self.items.last() }
    fn fold<B, F: FnMut(B, u32) -> B>(self, b: B, f: F) -> B { 5u8.feed(self.log); self.items.fold(b, f) }";

const BACKWARD_OVERRIDES: &str = "
    fn nth_back(&mut self, n: usize) -> Option<u32> { 7u8.feed(self.log); self.items.nth_back(n) }
    fn rfold<B, F: FnMut(B, u32) -> B>(self, b: B, f: F) -> B { 8u8.feed(self.log); self.items.rfold(b, f) }";

const STEPS: &str = "
    i.next()
    i.nth($index)
    i.size_hint()
    i.by_ref().take($index).count()
    i.by_ref().skip($index).next()
    i.find(|x| digest(*x) % 3 == 0)
    i.position(|x| digest(x) % 3 == 0)
    i.any(|x| digest(x) % 3 == 0)
    i.try_fold(0, |t, x| (digest(x) % 4 != 0).then_some(t + 1u8))";

const BACKWARD_STEPS: &str = "
    i.next_back()
    i.nth_back($index)
    i.rfind(|x| digest(*x) % 3 == 0)";

const ENDS: &str = "
    i.count().feed(h);
    i.last().feed(h);
    i.fold(0, |t, x| t * 3 + digest(x)).feed(h);
    i.for_each(|x| x.feed(h));
    for x in i { x.feed(h); }
    i.max_by_key(|x| digest(*x) % 4).feed(h);
    i.map(digest).sum::<i64>().feed(h);
    (i.by_ref().count(), i.next()).feed(h);";

impl Generator {
    pub(super) fn stepping(&mut self) -> String {
        self.logs = Some(Vec::new());
        let chain = self.pure(|this| {
            let source = if this.rng.one_in(2) {
                this.own_source()
            } else {
                this.source()
            };
            (0..1 + this.rng.below(3)).fold(source, |chain, _| this.adapt(chain))
        });
        let logs = self.logs.take().unwrap_or_default();
        self.restrict(&chain.text, Access::Read);

        let mut text: String = logs
            .iter()
            .map(|log| format!("let mut {log} = 0u64; "))
            .collect();
        text += &format!("match {} {{ mut i => {{\n", chain.text);
        for _ in 0..self.rng.below(3) {
            let steps = if chain.reversible && self.rng.one_in(2) {
                BACKWARD_STEPS
            } else {
                STEPS
            };
            text += &format!(
                "{}.feed(h);\n",
                self.line_of(steps).replace("$index", &self.index(4))
            );
        }
        text += &format!("{}\n}} }}\n", self.line_of(ENDS));
        text.extend(logs.iter().map(|log| format!("{log}.feed(h); ")));
        text
    }

    /// An iterator of the program's own, which either overrides some methods or goes on once after
    /// its first `None`.
    fn own_source(&mut self) -> Chain {
        let name = self.name("I");
        let log = self.log().unwrap_or_default();
        let is_fused = !self.rng.one_in(4);
        let mut some_of = |lines: &str| {
            lines
                .lines()
                .filter(|_| self.rng.one_in(2))
                .collect::<String>()
        };
        let impls = if is_fused {
            format!(
                "#[device] impl Iterator for $I<'_> {{ type Item = u32;
                 fn next(&mut self) -> Option<u32> {{ 1u8.feed(self.log); self.items.next() }}
                 fn size_hint(&self) -> (usize, Option<usize>) {{ self.items.size_hint() }} {} }}
                 #[device] impl DoubleEndedIterator for $I<'_> {{
                 fn next_back(&mut self) -> Option<u32> {{ 6u8.feed(self.log); self.items.next_back() }} {} }}
                 #[device] impl ExactSizeIterator for $I<'_> {{}}",
                some_of(OVERRIDES),
                some_of(BACKWARD_OVERRIDES)
            )
        } else {
            "#[device] impl Iterator for $I<'_> { type Item = u32;
             fn next(&mut self) -> Option<u32> { 1u8.feed(self.log); self.items.next().filter(|n| *n != 2) } }"
                .to_owned()
        };
        self.items += &format!(
            "#[device] struct $I<'a> {{ items: Range<u32>, log: &'a mut u64 }}\n{impls}\n"
        )
        .replace("$I", &name);
        let text = format!(
            "({name} {{ items: 0..{} % 7, log: &mut {log} }})",
            self.number()
        );
        Chain {
            text,
            item: U32,
            reversible: is_fused,
            exact: is_fused,
        }
    }
}
