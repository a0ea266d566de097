//! A closure uses parts of some variables. They are assigned to while it lives, wherever its
//! captures allow that.

use crate::scope::Generator;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    /// A `Token`, which is not `Copy`.
    Token,
    /// A `&[u32]`.
    Shared,
    /// A `&mut [u32]`.
    Exclusive,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Ignore,
    Borrow,
    Mutate,
    Consume,
}

/// A statement of the closure about a leaf `$`, which may change its running total `t`.
#[derive(Clone, Copy)]
struct Use {
    text: &'static str,
    mode: Mode,
    /// Whether it only reaches a token's field or a reference's target.
    is_inner: bool,
}

fn uses(kind: Kind) -> Vec<Use> {
    use Mode::*;
    let whole = |text, mode| Use {
        text,
        mode,
        is_inner: false,
    };
    let inner = |text, mode| Use {
        text,
        mode,
        is_inner: true,
    };
    let mut uses = match kind {
        Kind::Number => vec![
            whole("t ^= $;", Borrow),
            whole("t += match $ { 0..4 => 1, n => n / 2 };", Borrow),
            whole("let ref q = $; t -= *q;", Borrow),
            whole("$ += t; t ^= $;", Mutate),
            whole("t += std::mem::replace(&mut $, t);", Mutate),
        ],
        Kind::Token => vec![
            whole("t ^= $.peek();", Borrow),
            whole("t += $.clone().spend();", Borrow),
            whole("t += $.bump(t);", Mutate),
            whole("t += $.spend();", Consume),
            whole("let q = $; t ^= q.0;", Consume),
            whole("t += match $ { q => q.0 };", Consume),
            inner("t ^= $.0;", Borrow),
            inner("let Token(q) = $; t += q;", Borrow),
            inner("$.0 += t; t ^= $.0;", Mutate),
        ],
        Kind::Shared => vec![
            inner("t ^= $[0];", Borrow),
            inner("t += $.iter().sum::<u32>();", Borrow),
            whole("let q = &$; t += q[1];", Borrow),
            whole("t += $.len() as u32; $ = &$[$.len().min(1)..];", Mutate),
        ],
        Kind::Exclusive => vec![
            inner("t ^= $[0];", Borrow),
            inner("$[1] += t;", Mutate),
            inner("$.swap(0, 1); t += $[0];", Mutate),
            whole("let q = $; q[0] ^= t;", Consume),
        ],
    };
    uses.extend([whole("", Ignore), whole("let _ = $;", Ignore)]);
    uses
}

/// A variable, or a field of one, that is not a tuple or a `Both`.
struct Leaf {
    place: String,
    kind: Kind,
    used: Use,
    /// Whether the closure borrows its whole variable too.
    is_held: bool,
}

struct Closure {
    is_move: bool,
    leaves: Vec<Leaf>,
    /// The arrays that references point at.
    arrays: Vec<String>,
}

impl Closure {
    fn any(&self, mode: Mode) -> bool {
        self.leaves.iter().any(|leaf| leaf.used.mode == mode)
    }

    /// Whether the closure may have a leaf itself, and not a reference to it or a part of it.
    fn may_own(&self, leaf: &Leaf) -> bool {
        match leaf.used.mode {
            _ if leaf.is_held => self.is_move || self.any(Mode::Consume),
            Mode::Ignore => false,
            Mode::Consume => true,
            _ => self.is_move && !(leaf.used.is_inner && leaf.kind == Kind::Token),
        }
    }

    fn may_own_a(&self, kind: Kind) -> bool {
        self.leaves
            .iter()
            .any(|leaf| leaf.kind == kind && self.may_own(leaf))
    }

    fn is_clone(&self) -> bool {
        !self.may_own_a(Kind::Exclusive) && (self.is_move || !self.any(Mode::Mutate))
    }

    fn lets_assign(&self, leaf: &Leaf) -> bool {
        let is_reborrowed =
            leaf.used.is_inner && matches!(leaf.kind, Kind::Shared | Kind::Exclusive);
        !leaf.is_held
            && (self.is_move
                || is_reborrowed
                || matches!(leaf.used.mode, Mode::Ignore | Mode::Consume))
    }

    /// Whether it borrows none of the variables.
    fn can_outlive_them(&self) -> bool {
        self.arrays.is_empty() && self.leaves.iter().all(|leaf| self.lets_assign(leaf))
    }
}

impl Generator {
    pub(super) fn captures(&mut self) -> String {
        let mut closure = Closure {
            is_move: self.rng.one_in(2),
            leaves: Vec::new(),
            arrays: Vec::new(),
        };
        let mut variables = String::new();
        let mut body = String::new();
        for _ in 0..1 + self.rng.below(2) {
            let name = self.name("c");
            let first = closure.leaves.len();
            variables += &format!(
                "let mut {name} = {};\n",
                self.tree(&mut closure, name.clone(), 2)
            );
            if self.rng.one_in(7) {
                body += &format!("touch(&{name}); ");
                closure.leaves[first..]
                    .iter_mut()
                    .for_each(|leaf| leaf.is_held = true);
            }
        }
        body.extend(
            closure
                .leaves
                .iter()
                .map(|leaf| leaf.used.text.replace('$', &leaf.place)),
        );
        body = format!("let mut t = 1u32; {body} t");
        if self.rng.one_in(5) {
            body = format!("(|| {{ {body} }})()");
        }
        let text = format!(
            "{}|| {{ {body} }}",
            if closure.is_move { "move " } else { "" }
        );

        if closure.can_outlive_them() && self.rng.one_in(3) {
            let kept = self.index(3);
            let rounds = self.index(4);
            return format!(
                "let mut kept = None;\nfor round in 0..=({rounds}) {{\nlet salt = round as u32;\n{variables}\
                 let f = {text};\nif round == {kept} {{ kept = Some(f); }}\n}}\nkept.map(call_once).feed(h);"
            );
        }
        let is_forced = self.rng.one_in(5);
        let text = if is_forced {
            format!("as_once({text})")
        } else {
            text
        };
        let life = self.life_of(&mut closure, is_forced);
        let mut arrays = String::new();
        let mut hashing = String::new();
        for name in &closure.arrays {
            arrays += &format!("let mut {name} = [{}, {}];\n", self.number(), self.number());
            hashing += &format!("{name}.feed(h); ");
        }
        format!("let salt = 0u32;\n{arrays}{variables}let mut f = {text};\n{life}{hashing}")
    }

    /// The first value of `place`, whose leaves are added to the closure's.
    fn tree(&mut self, closure: &mut Closure, place: String, depth: usize) -> String {
        if depth > 0 && self.rng.one_in(4 - depth) {
            let is_tuple = self.rng.one_in(2);
            let fields = if is_tuple {
                ["0", "1"]
            } else {
                ["left", "right"]
            };
            let [left, right] =
                fields.map(|field| self.tree(closure, format!("{place}.{field}"), depth - 1));
            return if is_tuple {
                format!("({left}, {right})")
            } else {
                format!("Both {{ left: {left}, right: {right} }}")
            };
        }
        let kinds = [
            Kind::Number,
            Kind::Number,
            Kind::Token,
            Kind::Token,
            Kind::Shared,
            Kind::Exclusive,
        ];
        let kind = self.rng.pick(&kinds).unwrap();
        let used = self.rng.pick(&uses(kind)).unwrap();
        closure.leaves.push(Leaf {
            place,
            kind,
            used,
            is_held: false,
        });
        self.leaf_value(kind, &mut closure.arrays)
    }

    fn leaf_value(&mut self, kind: Kind, arrays: &mut Vec<String>) -> String {
        match kind {
            Kind::Number => format!("{} + salt", self.number()),
            Kind::Token => format!("Token({} + salt)", self.number()),
            Kind::Shared | Kind::Exclusive => {
                let name = self.name("a");
                arrays.push(name.clone());
                format!(
                    "&{}{name}[..]",
                    if kind == Kind::Shared { "" } else { "mut " }
                )
            }
        }
    }

    /// Calls of the closure `f` and assignments among them, and then statements that hash the
    /// leaves that are left.
    fn life_of(&mut self, closure: &mut Closure, is_forced_once: bool) -> String {
        let mut calls = vec![""];
        if !is_forced_once && !closure.any(Mode::Consume) {
            calls.extend([
                "f()",
                "call_mut(&mut f)",
                "(&mut f)()",
                "(0..3u8).map(|_| f()).last()",
            ]);
        }
        if closure.is_clone() {
            calls.extend(["f.clone()()", "call_once(f.clone())"]);
            if !closure.may_own_a(Kind::Token) {
                calls.extend([
                    "call_once(f)",
                    "call_twice(f)",
                    "f()",
                    "({ let mut g = f; g() })",
                ]);
            }
        }

        let mut text = String::new();
        let mut is_left: Vec<_> = closure
            .leaves
            .iter()
            .map(|leaf| !closure.may_own(leaf))
            .collect();
        for _ in 0..1 + self.rng.below(3) {
            let call = self.rng.pick(&calls).unwrap();
            if !call.is_empty() {
                text += &format!("{call}.feed(h);\n");
            }
            let index = self.rng.below(closure.leaves.len());
            let leaf = &closure.leaves[index];
            if closure.lets_assign(leaf) {
                text += &format!(
                    "{} = {};\n",
                    leaf.place,
                    self.leaf_value(leaf.kind, &mut closure.arrays)
                );
                is_left[index] = true;
            }
        }
        text += self.rng.among("f() call_once(f)");
        text += ".feed(h);\n";
        for (leaf, _) in closure
            .leaves
            .iter()
            .zip(is_left)
            .filter(|(_, is_left)| *is_left)
        {
            let reading = match leaf.kind {
                Kind::Number => "",
                Kind::Token => ".0",
                Kind::Shared | Kind::Exclusive => ".last().copied()",
            };
            text += &format!("{}{reading}.feed(h); ", leaf.place);
        }
        text
    }
}
