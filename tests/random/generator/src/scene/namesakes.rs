//! Several methods have one name. Each may be marked or not, and takes `self` in its own way.

use crate::scope::Generator;

/// A method of one of `core`'s traits, its parameters after `self`, arguments for them, and what
/// gives `$S` that trait.
const OF_TRAITS: [[&str; 4]; 4] = [
    ["clone", "", "", ""],
    ["min", ", o: $S", "$S(9)", ""],
    ["lt", ", o: &$S", "&$S(9)", ""],
    [
        "count",
        "",
        "",
        "Iterator for $S { type Item = u8; fn next(&mut self) -> Option<u8> { self.0 /= 16; (self.0 > 0).then_some(1) } }",
    ],
];

/// One of `core`'s types, a value of it from a number `n`, one of its methods, and that method's
/// parameters and arguments.
const OF_TYPES: [[&str; 5]; 8] = [
    ["u32", "n", "midpoint", ", o: u32", "9"],
    ["u32", "n", "to_bits", "", ""],
    ["u32", "n", "strict_div", ", o: u32", "9"],
    ["u8", "n as u8", "is_ascii", "", ""],
    ["f32", "n as f32", "next_up", "", ""],
    ["f32", "n as f32", "abs", "", ""],
    ["Option<u32>", "n.checked_sub(5)", "is_some", "", ""],
    ["[u32; 2]", "[n, 3]", "len", "", ""],
];

/// One of the methods. Each returns another number.
struct Candidate {
    receiver: &'static str,
    is_marked: bool,
}

impl Candidate {
    fn mark(&self) -> &'static str {
        if self.is_marked { "#[device] " } else { "" }
    }
}

impl Generator {
    pub(super) fn namesakes(&mut self) -> String {
        let (items, call) = match self.rng.below(8) {
            0..3 => self.beside_own_trait(),
            3 => self.associated_function(),
            4 | 5 => self.beside_core_trait(),
            _ => self.beside_core_type(),
        };
        let ty = self.name("S");
        let own_trait = self.name("T");
        self.items += &items.replace("$S", &ty).replace("$T", &own_trait);
        format!(
            "let n = {};\n{}",
            self.number(),
            call.replace("$S", &ty).replace("$T", &own_trait)
        )
    }

    fn candidate(&mut self) -> Candidate {
        let receiver = self.rng.pick(&["self", "&self", "&mut self"]).unwrap();
        Candidate {
            receiver,
            is_marked: !self.rng.one_in(4),
        }
    }

    /// A call on `value`, behind references that suit any of the candidates.
    fn call_on(&mut self, value: &str, candidates: &[&Candidate], call: &str) -> String {
        let is_exclusive = candidates
            .iter()
            .any(|candidate| candidate.receiver == "&mut self");
        let borrows = if is_exclusive {
            ["", "&mut ", "&mut &mut "]
        } else {
            ["", "&", "&&"]
        };
        format!(
            "let mut s = {value};\n({}s).{call}.feed(h);",
            self.rng.pick(&borrows).unwrap()
        )
    }

    /// A trait in a module of its own, so that only the scene imports it.
    fn own_trait(&mut self, candidate: &Candidate, implementor: &str, signature: &str) -> String {
        let mark = candidate.mark();
        let (declared, defined) = match self.rng.below(3) {
            0 => (format!("{signature} {{ 1001 }}"), String::new()),
            _ => (format!("{signature};"), format!("{signature} {{ 1002 }}")),
        };
        format!(
            "mod $T {{ use super::*; {mark}pub trait Own: Sized {{ {declared} }} {mark}impl{implementor} {{ {defined} }} }}\n"
        )
    }

    fn beside_own_trait(&mut self) -> (String, String) {
        let inherent = self.candidate();
        let of_trait = self.candidate();
        let is_generic = self.rng.one_in(3);
        let (parameters, ty, field) = if is_generic {
            ("<X: Copy>", "$S<X>", "X")
        } else {
            ("", "$S", "u32")
        };
        let implementor = match self.rng.below(4) {
            0 => "<X: Copy> Own for X".to_owned(),
            _ => format!("{parameters} Own for {ty}"),
        };
        let mut items =
            format!("#[device] #[derive(Clone, Copy)] pub struct $S{parameters}({field});\n");
        items += &format!(
            "{}impl{parameters} {ty} {{ fn get({}) -> u32 {{ 2000 }} }}\n",
            inherent.mark(),
            inherent.receiver
        );
        items += &self.own_trait(
            &of_trait,
            &implementor,
            &format!("fn get({}) -> u32", of_trait.receiver),
        );
        self.may_fail_check |= !of_trait.is_marked || !inherent.is_marked;

        let mut call = format!(
            "use $T::Own;\n{}",
            self.call_on("$S(n)", &[&inherent, &of_trait], "get()")
        );
        if of_trait.is_marked && self.rng.one_in(2) {
            call += &format!(
                " Own::get({}s).feed(h);",
                of_trait.receiver.trim_end_matches("self")
            );
        }
        (items, call)
    }

    fn associated_function(&mut self) -> (String, String) {
        let inherent = self.candidate();
        let of_trait = self.candidate();
        let mut items = "#[device] pub struct $S;\n".to_owned();
        items += &format!(
            "{}impl $S {{ fn make(n: u32) -> u32 {{ n + 2000 }} }}\n",
            inherent.mark()
        );
        items += &self.own_trait(&of_trait, " Own for $S", "fn make(n: u32) -> u32");
        let call = self.line_of(
            "$S::make(n) \n <$S>::make(n) \n <$S as Own>::make(n) \n Some(n).map($S::make)",
        );
        (items, format!("use $T::Own;\n{call}.feed(h);"))
    }

    fn beside_core_trait(&mut self) -> (String, String) {
        let [name, parameters, arguments, needed] = self.rng.pick(&OF_TRAITS).unwrap();
        let inherent = self.candidate();
        let mut items =
            "#[device] #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)] struct $S(u32);
            #[device] impl Feed for $S { fn feed(self, hash: &mut u64) { self.0.feed(hash) } }\n"
                .to_owned();
        items += &format!(
            "{}impl $S {{ fn {name}({}{parameters}) -> u32 {{ 2000 }} }}\n",
            inherent.mark(),
            inherent.receiver
        );
        if !needed.is_empty() {
            items += &format!("#[device] impl {needed}\n");
        }
        self.may_fail_check |= !inherent.is_marked;
        (
            items,
            format!("let mut s = $S(n);\ns.{name}({arguments}).feed(h);"),
        )
    }

    fn beside_core_type(&mut self) -> (String, String) {
        let [ty, value, name, parameters, arguments] = self.rng.pick(&OF_TYPES).unwrap();
        let of_trait = self.candidate();
        let signature = format!("fn {name}({}{parameters}) -> u32", of_trait.receiver);
        let items = self.own_trait(&of_trait, &format!(" Own for {ty}"), &signature);
        self.may_fail_check = true;
        let call = self.call_on(value, &[&of_trait], &format!("{name}({arguments})"));
        (items, format!("use $T::Own;\n{call}"))
    }
}
