//! The list of every marked function and type in the program, gathered by the linker.
//!
//! Generic code cannot declare a `static`, but each monomorphisation of a naked function is emitted as assembly, which
//! can add a word to a section. Being assembly, it also survives the optimiser finding its caller to be dead.

use super::{Facts, conjure_zero_sized};
use crate::name::{FunctionName, Name};
use crate::types::{HostType, Reflect, Shallow, To, TypeRef};
use std::any::TypeId;
use std::arch::{global_asm, naked_asm};
use std::collections::HashMap;
use std::sync::LazyLock;

enum Entry {
    Function(TypeRef, fn() -> Facts),
    Type(HostType),
}

// The section must exist even if nothing is marked.
global_asm!(".pushsection warpsmith_registry,\"awR\"", ".balign 8", ".quad 0", ".popsection");

unsafe extern "Rust" {
    static __start_warpsmith_registry: Option<fn() -> Entry>;
    static __stop_warpsmith_registry: Option<fn() -> Entry>;
}

macro_rules! marker {
    ($entry:path) => {
        naked_asm!("ret", ".pushsection warpsmith_registry,\"awR\"", ".balign 8", ".quad {}", ".popsection", sym $entry)
    };
}

fn function_entry<Item, F: Fn() -> Facts>() -> Entry {
    Entry::Function(TypeRef::of::<Item>(), || conjure_zero_sized::<F>()())
}

fn type_entry<T: Reflect<To<Shallow>>>() -> Entry {
    Entry::Type(T::reflect())
}

#[unsafe(naked)]
extern "C" fn function_marker<Item, F: Fn() -> Facts>() {
    marker!(function_entry::<Item, F>)
}

#[unsafe(naked)]
pub extern "C" fn type_marker<T: Reflect<To<Shallow>>>() {
    marker!(type_entry::<T>)
}

/// Does nothing when it runs. Each monomorphisation of its caller registers `facts` under the type of `item`.
#[inline(always)]
pub const fn register<Item, F: Fn() -> Facts>(_item: &Item, _facts: &F) {
    std::hint::black_box(function_marker::<Item, F> as extern "C" fn());
}

#[derive(Default)]
pub struct Registry {
    functions: HashMap<TypeId, fn() -> Facts>,
    /// The methods of `core`'s traits, by their own name. Not `Sum`'s and `Product`'s, which a probe resolves.
    methods: HashMap<Name, Vec<TypeRef>>,
    /// The methods of other traits that are named like those of numbers.
    namesakes: HashMap<Name, Vec<TypeRef>>,
    types: HashMap<TypeId, HostType>,
}

pub fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
        let (start, stop) =
            std::hint::black_box((&raw const __start_warpsmith_registry, &raw const __stop_warpsmith_registry));
        // SAFETY: the linker puts these two symbols around the section, which holds only null and pointers to entries.
        let entries = unsafe { std::slice::from_raw_parts(start, (stop.addr() - start.addr()) / size_of::<usize>()) };
        let mut registry = Registry::default();
        entries.iter().flatten().for_each(|entry| registry.add(entry()));
        registry
    });
    &REGISTRY
}

impl Registry {
    fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Type(host) => drop(self.types.insert(host.ty.id, host)),
            Entry::Function(item, facts) => {
                // Each crate that uses a function has a copy of it.
                if self.functions.insert(item.id, facts).is_none() && item.name.contains(" as ") {
                    let name = FunctionName::of(item.name);
                    if name.declared_in.is_some_and(|path| path.starts_with("core::") && !path.contains("::accum::")) {
                        self.methods.entry(name.name).or_default().push(item);
                    } else if warpsmith_tree::names::is_number_method(name.name) {
                        self.namesakes.entry(name.name).or_default().push(item);
                    }
                }
            }
        }
    }

    pub fn function(&self, item: TypeId) -> Option<fn() -> Facts> {
        self.functions.get(&item).copied()
    }

    pub fn methods(&self, name: &str) -> &[TypeRef] {
        self.methods.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn namesakes(&self, name: &str) -> &[TypeRef] {
        self.namesakes.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn described(&self, ty: TypeId) -> Option<HostType> {
        self.types.get(&ty).cloned()
    }

    /// The one type of this name, if there is only one.
    pub fn named(&self, name: &str) -> Option<HostType> {
        let mut found = self.types.values().filter(|host| host.ty.name == name);
        found.next().filter(|_| found.next().is_none()).cloned()
    }
}
