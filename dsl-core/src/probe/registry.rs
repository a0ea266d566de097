//! The list of every marked function and type in the program, gathered by the linker.
//!
//! Generic code cannot declare a `static`, but each monomorphisation of a naked function is emitted
//! as assembly, which can add a word to a section. Being assembly, it also survives the optimiser
//! finding its caller to be dead.

use super::{Facts, ZeroSized};
use crate::name::{self, Name};
use crate::types::{HostType, LazyType, Reflect, Shallow, To, TypeRef};
use rustc_hash::FxHashMap;
use std::any::TypeId;
use std::arch::{global_asm, naked_asm};
use std::sync::{LazyLock, OnceLock};

pub enum Registration {
    Function(TypeRef, fn() -> Facts),
    Type(HostType),
    /// A function of the library that stands in for `core`, with the type, trait or module that it
    /// is looked up by.
    Library {
        owner: Name,
        name: Name,
        item: TypeRef,
    },
}

// The section must exist even if nothing is marked.
global_asm!(
    ".pushsection warpsmith_registry,\"awR\"",
    ".balign 8",
    ".quad 0",
    ".popsection"
);

unsafe extern "Rust" {
    static __start_warpsmith_registry: Option<fn() -> Registration>;
    static __stop_warpsmith_registry: Option<fn() -> Registration>;
}

macro_rules! marker {
    ($entry:path) => {
        naked_asm!("ret", ".pushsection warpsmith_registry,\"awR\"", ".balign 8", ".quad {}", ".popsection", sym $entry)
    };
}

fn function_entry<Item, F: Fn() -> Facts>() -> Registration {
    Registration::Function(const { LazyType::of::<Item>() }.get(), call::<F, Facts>)
}

fn call<F: Fn() -> T, T>() -> T {
    F::CONJURED()
}

fn type_entry<T: Reflect<To<Shallow>>>() -> Registration {
    Registration::Type(T::reflect())
}

#[unsafe(naked)]
extern "C" fn function_marker<Item, F: Fn() -> Facts>() {
    marker!(function_entry::<Item, F>)
}

#[unsafe(naked)]
pub extern "C" fn type_marker<T: Reflect<To<Shallow>>>() {
    marker!(type_entry::<T>)
}

/// A function that registers `entry` by being compiled.
pub const fn marker<F: Fn() -> Registration>(_entry: &F) -> extern "C" fn() {
    #[unsafe(naked)]
    extern "C" fn emit<F: Fn() -> Registration>() {
        marker!(call::<F, Registration>)
    }
    emit::<F>
}

/// Does nothing when it runs. Each monomorphisation of its caller registers `facts` under the type
/// of `item`.
#[inline(always)]
pub const fn register<Item, F: Fn() -> Facts>(_item: &Item, _facts: &F) {
    std::hint::black_box(function_marker::<Item, F> as extern "C" fn());
}

/// Has the item that a `Drop::drop` is registered under, since no code may name that itself.
pub trait Destructor {
    fn drop(&mut self) {}
}

#[allow(
    drop_bounds,
    reason = "it is for the types that implement `Drop` themselves"
)]
impl<T: Drop + ?Sized> Destructor for T {}

/// The trait of `core` that a method is of, and the method's name.
fn core_method(item: TypeRef) -> Option<(Name, Name)> {
    if item.name.ends_with("registry::Destructor>::drop") {
        return Some(("Drop", "drop"));
    }
    let path = item
        .name
        .contains(" as core::")
        .then(|| item.term().path())??;
    Some((path.core_trait()?, path.name))
}

#[derive(Default)]
pub struct Registry {
    functions: FxHashMap<TypeId, fn() -> Facts>,
    /// The marked methods of `core`'s traits, by their trait's name and their own.
    methods: FxHashMap<Name, FxHashMap<Name, Vec<TypeRef>>>,
    library: FxHashMap<(Name, Name), TypeRef>,
    /// The functions that have a closure among their generics.
    with_closures: Vec<TypeRef>,
    twins: OnceLock<FxHashMap<String, Vec<TypeRef>>>,
    types: FxHashMap<TypeId, HostType>,
}

pub fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
        let (start, stop) = std::hint::black_box((
            &raw const __start_warpsmith_registry,
            &raw const __stop_warpsmith_registry,
        ));
        // SAFETY: the linker puts these two symbols around the section, which holds only null and
        // pointers to entries.
        let entries = unsafe {
            std::slice::from_raw_parts(start, (stop.addr() - start.addr()) / size_of::<usize>())
        };
        let mut registry = Registry::default();
        entries
            .iter()
            .flatten()
            .for_each(|entry| registry.add(entry()));
        registry
    });
    &REGISTRY
}

impl Registry {
    fn add(&mut self, entry: Registration) {
        match entry {
            Registration::Type(host) => drop(self.types.insert(host.ty.id, host)),
            Registration::Library { owner, name, item } => {
                self.library.insert((owner, name), item);
            }
            Registration::Function(item, facts) => {
                // Each crate that uses a function has a copy of it.
                if self.functions.insert(item.id, facts).is_some() {
                    return;
                }
                self.with_closures
                    .extend(name::has_closure(item.name).then_some(item));
                if let Some((owner, name)) = core_method(item) {
                    self.methods
                        .entry(owner)
                        .or_default()
                        .entry(name)
                        .or_default()
                        .push(item);
                }
            }
        }
    }

    pub fn function(&self, item: TypeId) -> Option<fn() -> Facts> {
        self.functions.get(&item).copied()
    }

    pub fn methods(&self, owner: Name, name: Name) -> &[TypeRef] {
        self.methods
            .get(owner)
            .and_then(|methods| methods.get(name))
            .map_or(&[], Vec::as_slice)
    }

    /// The methods of one of `core`'s traits that any marked `impl` has.
    pub fn method_names(&self, owner: Name) -> impl Iterator<Item = Name> {
        self.methods
            .get(owner)
            .into_iter()
            .flat_map(|methods| methods.keys().copied())
    }

    pub fn library(&self, owner: Name, name: Name) -> Option<TypeRef> {
        self.library.get(&(owner, name)).copied()
    }

    /// The functions that would have this name if no closure were inside another.
    pub fn twins(&self, name: &str) -> &[TypeRef] {
        let twins = self.twins.get_or_init(|| {
            let mut twins = FxHashMap::<_, Vec<_>>::default();
            self.with_closures.iter().for_each(|item| {
                twins
                    .entry(name::unnested(item.name))
                    .or_default()
                    .push(*item)
            });
            twins
        });
        twins.get(&name::unnested(name)).map_or(&[], Vec::as_slice)
    }

    pub fn described(&self, ty: TypeId) -> Option<HostType> {
        self.types.get(&ty).cloned()
    }

    /// The types of this name. Two blocks of one function can each declare one.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &HostType> {
        self.types.values().filter(move |host| host.ty.name == name)
    }
}
