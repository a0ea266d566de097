//! Statements. `nesting` is how many more blocks may open inside one.

use crate::Edition;
use crate::scope::{Access, Generator, Variable};
use crate::types::Ty;

impl Generator {
    /// A block that starts by hashing the variables from the `first` on, which its header binds,
    /// and ends by hashing its own.
    pub fn block(&mut self, first: usize, nesting: usize) -> String {
        self.scoped(|this| {
            let bound = this.feed(first);
            let own = this.scope.variables.len();
            let count = 1 + usize::from(this.rng.one_in(2));
            let statements: String = (0..count)
                .map(|_| this.statement(nesting - 1) + "\n")
                .collect();
            format!("{{\n{bound}{statements}{}\n}}", this.feed(own))
        })
    }

    pub fn statement(&mut self, nesting: usize) -> String {
        if nesting > 0 && !self.rng.one_in(3) {
            return self.compound(nesting);
        }
        match self.rng.below(12) {
            0..4 if !self.scope.labels.is_empty()
                && let Some(jump) = self.jump() =>
            {
                format!("if {} {{ {jump}; }}", self.test(0))
            }
            4 if let Some(jump) = self.jump() => format!("if {} {{ {jump}; }}", self.rarely()),
            5 if let Some(statement) = self.rearrangement() => statement,
            6 if self.helper.is_some() => self.helper_call(),
            9 if let Some(statement) = self.shadowing() => statement,
            7 | 8 => {
                let ty = self.any_type();
                self.binding(&ty, 2)
            }
            _ => self
                .assignment(2)
                .unwrap_or_else(|| self.binding(&Ty::Bool, 1)),
        }
    }

    pub fn binding(&mut self, ty: &Ty, depth: usize) -> String {
        let value = self.expr(ty, depth);
        self.bind(ty, &value)
    }

    pub fn bind(&mut self, ty: &Ty, value: &str) -> String {
        let (keyword, access) = if self.rng.one_in(4) {
            ("let", Access::Read)
        } else {
            ("let mut", Access::Write)
        };
        format!("{keyword} {} = {value};", self.declare(ty, access))
    }

    /// A `let` that reuses a name, perhaps for another type.
    fn shadowing(&mut self) -> Option<String> {
        let old = self
            .rng
            .pick(&self.scope.variables)
            .filter(|old| old.access > Access::Hidden)?;
        let ty = self.any_type();
        let value = self.expr(&ty, 1);
        self.restrict(&old.name, Access::Hidden);
        let statement = format!("{}.feed(h); let mut {} = {value};", old.place(), old.name);
        self.scope.variables.push(Variable {
            name: old.name,
            ty,
            access: Access::Write,
            is_reference: false,
        });
        Some(statement)
    }

    pub fn assignment(&mut self, depth: usize) -> Option<String> {
        let (place, ty) = self.place(Access::Write, |_| true)?;
        Some(if ty.is_scalar() && !self.rng.one_in(4) {
            let (operator, right) = self.operation(&ty, depth);
            format!("{place} {operator}= {right};")
        } else {
            format!("{place} = {};", self.expr(&ty, depth))
        })
    }

    /// Moves values between places.
    fn rearrangement(&mut self) -> Option<String> {
        let (place, ty) = self.place(Access::Write, |_| true)?;
        self.scoped(|this| {
            this.restrict(&place, Access::Hidden);
            Some(match (&ty, this.rng.below(5)) {
                (Ty::Array(_, length), 0 | 1) => {
                    format!(
                        "{place}.swap({}, {});",
                        this.index(*length),
                        this.index(*length)
                    )
                }
                (Ty::Array(_, length), 2) => {
                    format!("{place}[{}..].reverse();", this.index(*length))
                }
                (Ty::Array(element, length), 3) => {
                    format!(
                        "{place}[..{}].fill({});",
                        this.index(*length),
                        this.expr(element, 0)
                    )
                }
                (_, 0 | 1) => format!(
                    "std::mem::swap(&mut {place}, &mut {});",
                    this.place(Access::Write, |other| *other == ty)?.0
                ),
                _ => {
                    let (other, other_ty) = this.place(Access::Write, |_| true)?;
                    format!(
                        "({place}, {other}) = {};",
                        this.expr(&Ty::tuple(ty, other_ty), 1)
                    )
                }
            })
        })
    }

    pub fn helper_call(&mut self) -> String {
        let helper = self.helper.clone().unwrap();
        let value = self.operand(&helper.value, 1);
        let target = match self.place(Access::Write, |ty| *ty == helper.target) {
            Some((place, _)) => place,
            None => format!("{{ {} }}", self.expr(&helper.target, 0)),
        };
        self.bind(
            &helper.result,
            &format!("helper({value}, &mut {target}, h)"),
        )
    }

    /// A `break`, `continue` or `return`.
    pub fn jump(&mut self) -> Option<String> {
        let labels = self.scope.labels.clone();
        let Some(label) = self.rng.pick(&labels).filter(|_| !self.rng.one_in(8)) else {
            let ty = self.scope.returns.clone()?;
            return Some(format!("return {}", self.expr(&ty, 0)));
        };
        let implied = label.is_loop && label.name == labels.last()?.name && self.rng.one_in(2);
        let name = if implied { "" } else { &label.name };
        Some(match &label.value {
            _ if label.is_loop && self.rng.one_in(2) => format!("continue {name}"),
            Some(ty) => format!("break {name} {}", self.expr(ty, 0)),
            None => format!("break {name}"),
        })
    }

    fn compound(&mut self, nesting: usize) -> String {
        let first = self.scope.variables.len();
        match self.rng.below(20) {
            0 => format!("if {} {}", self.test(1), self.block(first, nesting)),
            1 | 2 => format!(
                "if {} {} else {}",
                self.test(1),
                self.block(first, nesting),
                self.block(first, 1)
            ),
            3 => self.scoped(|this| {
                let (value, ty) = this.scrutinee();
                let pattern = this.pattern(&ty, true);
                let chains = this.edition == Edition::Rust2024 && this.rng.one_in(2);
                let chained = if chains {
                    format!(" && {}", this.test(0))
                } else {
                    String::new()
                };
                format!(
                    "if let {pattern} = {value}{chained} {}",
                    this.block(first, nesting)
                )
            }),
            4 | 5 => self.matching(|this, first| this.block(first, 1)),
            6 if !self.in_main || !self.scope.labels.is_empty() => {
                let (value, ty) = self.scrutinee();
                let jump = self.jump().unwrap();
                format!(
                    "let ({}) = {value} else {{ {jump} }};",
                    self.pattern(&ty, true)
                )
            }
            6..9 => self.scoped(|this| this.for_loop(nesting)),
            9 | 10 => self.scoped(|this| this.while_loop(nesting)),
            11 | 12 => {
                let ty = self.any_type();
                let value = self.scoped(|this| this.breakable(&ty, nesting));
                self.bind(&ty, &value)
            }
            13 | 14 => self.scene(),
            15 | 16
                if let Some(statement) =
                    self.scoped(|this| this.match_through_reference(nesting)) =>
            {
                statement
            }
            _ => self
                .scoped(|this| this.borrowing(nesting))
                .unwrap_or_else(|| self.statement(0)),
        }
    }

    fn for_loop(&mut self, nesting: usize) -> String {
        let first = self.scope.variables.len();
        let (attribute, iterator, item) = if self.rng.one_in(6) {
            let item = Ty::Int(self.int_type());
            (
                "#[unroll] ",
                format!("0..{}{item}", 2 + self.rng.below(2)),
                item,
            )
        } else {
            let chain = self.chain();
            ("", chain.text, chain.item)
        };
        if iterator.contains('|') || iterator.contains(".iter()") {
            self.restrict(&iterator, Access::Read);
        }
        let label = self.label(true, None);
        let name = self.declare(&item, Access::Read);
        format!(
            "{attribute}{label}: for {name} in {iterator} {}",
            self.block(first, nesting)
        )
    }

    fn while_loop(&mut self, nesting: usize) -> String {
        let first = self.scope.variables.len();
        if self.rng.one_in(3) {
            let chain = self.chain();
            let iterator = self.name("i");
            self.restrict(&chain.text, Access::Read);
            let label = self.label(true, None);
            let name = self.declare(&chain.item, Access::Read);
            let body = self.block(first, nesting);
            return format!(
                "match {} {{ mut {iterator} => {label}: while let Some({name}) = {iterator}.next() {body} }}",
                chain.text
            );
        }
        let trips = self.name("n");
        let limit = self.index(5);
        let test = self.test(0);
        let label = self.label(true, None);
        let operator = self.rng.among("&& ||");
        let body = self.block(first, nesting);
        format!(
            "let mut {trips} = 0; {label}: while {{ {trips} += 1; {trips} < 5 }} && ({test} {operator} {trips} <= {limit}) {body}"
        )
    }

    /// A `loop` or a labelled block, with a value.
    fn breakable(&mut self, ty: &Ty, nesting: usize) -> String {
        let first = self.scope.variables.len();
        let is_loop = self.rng.one_in(2);
        let label = self.label(is_loop, Some(ty));
        let body = self.block(first, nesting);
        if !is_loop {
            return format!("{label}: {{ {body} {} }}", self.expr(ty, 1));
        }
        // With a `continue` in the last value, the loop would never end.
        self.scope.labels.last_mut().unwrap().is_loop = false;
        let trips = self.name("n");
        let limit = self.index(4);
        let value = self.expr(ty, 1);
        format!(
            "{{ let mut {trips} = 0; {label}: loop {{ {trips} += 1; if {trips} > 1 + {limit} {{ break {value}; }} {body} }} }}"
        )
    }
}
