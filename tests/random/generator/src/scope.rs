//! What the code being written may name, assign and jump to.
//!
//! The borrow checker is satisfied by one rule: while a borrow or a closure lives, each variable
//! that its text mentions is read-only or hidden.

use crate::types::{Int, Ty};
use crate::{Edition, Rng};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Ty,
    pub access: Access,
    pub is_reference: bool,
}

impl Variable {
    pub fn place(&self) -> String {
        if self.is_reference {
            format!("(*{})", self.name)
        } else {
            self.name.clone()
        }
    }
}

#[derive(Clone)]
pub struct Label {
    pub name: String,
    pub is_loop: bool,
    pub value: Option<Ty>,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    pub labels: Vec<Label>,
    /// The type of `return`'s operand, where there can be one.
    pub returns: Option<Ty>,
}

/// `fn helper(_: value, _: &mut target, h: &mut u64) -> result`.
#[derive(Clone)]
pub struct Helper {
    pub value: Ty,
    pub target: Ty,
    pub result: Ty,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Value,
    Shared,
    Exclusive,
}

pub struct Generator {
    pub rng: Rng,
    pub edition: Edition,
    /// The types, traits and functions that scenes have declared.
    pub items: String,
    /// Whether a scene calls a method in a way that Warpsmith may refuse in `cargo check`.
    pub may_fail_check: bool,
    /// The variables that closures log their calls in, while they are to do so.
    pub logs: Option<Vec<String>>,
    /// How the pattern being written binds a plain name.
    pub binding: Binding,
    pub scope: Scope,
    /// Set once the helper is written, so that it cannot call itself.
    pub helper: Option<Helper>,
    /// Whether this is the program itself, which seldom returns early so that the rest of it is
    /// tested too.
    pub in_main: bool,
    /// The place read last. It is seldom read again at once, since `a < a` and `a - a` test little.
    pub last_read: String,
    names: usize,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng(Rng(seed).word()),
            edition: Edition::of(seed),
            items: String::new(),
            may_fail_check: false,
            logs: None,
            binding: Binding::Value,
            scope: Scope::default(),
            helper: None,
            in_main: false,
            last_read: String::new(),
            names: 0,
        }
    }

    pub fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// A new variable to log calls in, if they are being logged.
    pub fn log(&mut self) -> Option<String> {
        self.logs.as_ref()?;
        let name = self.name("log");
        self.logs.as_mut()?.push(name.clone());
        Some(name)
    }

    pub fn declare(&mut self, ty: &Ty, access: Access) -> String {
        let name = self.name("v");
        self.scope.variables.push(Variable {
            name: name.clone(),
            ty: ty.clone(),
            access,
            is_reference: false,
        });
        name
    }

    pub fn declare_reference(&mut self, ty: &Ty, access: Access) -> String {
        let name = self.name("r");
        self.scope.variables.push(Variable {
            name: name.clone(),
            ty: ty.clone(),
            access,
            is_reference: true,
        });
        name
    }

    pub fn label(&mut self, is_loop: bool, value: Option<&Ty>) -> String {
        let name = self.name("'l");
        self.scope.labels.push(Label {
            name: name.clone(),
            is_loop,
            value: value.cloned(),
        });
        name
    }

    /// Undoes whatever `write` declares or restricts.
    pub fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let written = write(self);
        self.scope = outer;
        written
    }

    /// Writes code that assigns to no outer variable.
    pub fn pure<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|this| {
            for variable in this
                .scope
                .variables
                .iter_mut()
                .filter(|variable| variable.access == Access::Write)
            {
                variable.access = Access::Read;
            }
            write(this)
        })
    }

    /// Lowers the access to each variable that `text` mentions.
    pub fn restrict(&mut self, text: &str, access: Access) {
        for variable in &mut self.scope.variables {
            if variable.access > access
                && text
                    .split(|c: char| !c.is_alphanumeric())
                    .any(|word| word == variable.name)
            {
                variable.access = access;
            }
        }
    }

    /// Statements that add to the hash the variables from the `first` on.
    pub fn feed(&self, first: usize) -> String {
        let visible = self.scope.variables[first..]
            .iter()
            .filter(|variable| variable.access > Access::Hidden);
        visible
            .map(|variable| format!("{}.feed(h); ", variable.place()))
            .collect()
    }

    /// Every variable, field and element, with the indices still to be chosen.
    fn places(&self, access: Access) -> Vec<(String, Ty)> {
        let allowed = self
            .scope
            .variables
            .iter()
            .filter(|variable| variable.access >= access);
        let mut places: Vec<_> = allowed
            .map(|variable| (variable.place(), variable.ty.clone()))
            .collect();
        let mut next = 0;
        while let Some((base, ty)) = places.get(next).cloned() {
            places.extend(
                ty.parts()
                    .into_iter()
                    .map(|(suffix, part)| (format!("{base}{suffix}"), part)),
            );
            next += 1;
        }
        places
    }

    pub fn place(&mut self, access: Access, fits: impl Fn(&Ty) -> bool) -> Option<(String, Ty)> {
        let mut places = self.places(access);
        places.retain(|(_, ty)| fits(ty));
        let (template, ty) = self.rng.pick(&places)?;
        Some((self.fill_indices(&template), ty))
    }

    pub fn fill_indices(&mut self, template: &str) -> String {
        let mut pieces = template.split('#');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let (length, rest) = piece.split_once(']').unwrap();
            text += &format!("{}]{rest}", self.index(length.parse().unwrap()));
        }
        text
    }

    /// A `usize` below `limit`.
    pub fn index(&mut self, limit: usize) -> String {
        let mut integers = self.places(Access::Read);
        integers.retain(|(place, ty)| matches!(ty, Ty::Int(_)) && !place.contains('#'));
        match self.rng.pick(&integers) {
            Some((place, _)) if !self.rng.one_in(4) => format!("{place} as usize % {limit}"),
            _ => format!("{}usize", self.rng.below(limit)),
        }
    }

    /// The type of something in scope, if there is one that fits.
    pub fn familiar(&mut self, fits: impl Fn(&Ty) -> bool) -> Option<Ty> {
        let types: Vec<_> = self
            .places(Access::Read)
            .into_iter()
            .map(|(_, ty)| ty)
            .filter(fits)
            .collect();
        self.rng.pick(&types)
    }

    pub fn any_type(&mut self) -> Ty {
        let fresh = if self.rng.one_in(3) {
            Ty::aggregate(&mut self.rng)
        } else {
            Ty::scalar(&mut self.rng)
        };
        self.familiar(|_| true)
            .filter(|_| !self.rng.one_in(4))
            .unwrap_or(fresh)
    }

    pub fn scalar_type(&mut self) -> Ty {
        self.familiar(Ty::is_scalar)
            .filter(|_| !self.rng.one_in(4))
            .unwrap_or_else(|| Ty::scalar(&mut self.rng))
    }

    pub fn int_type(&mut self) -> Int {
        match self.scalar_type() {
            Ty::Int(int) => int,
            _ => Int::random(&mut self.rng),
        }
    }
}
