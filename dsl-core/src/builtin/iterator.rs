//! Sends a method of `core`'s iterator traits to a user's `impl`, or to the library.

use super::Builtin;
use crate::eval::{Evaluator, Flow, Place, Site, Value};
use crate::ir::Num;
use crate::name::{Name, Outline, Ty};
use crate::probe::{Fact, Membership};
use crate::types::{Core, Kind, PointerKind, Scalar};

/// Whether `core` knows an iterator of this type to have at most one item.
fn is_one_shot(iterator: Ty) -> bool {
    let Some(path) = iterator.references().1.path() else {
        return false;
    };
    match (path.standard_module(), path.name, &path.arguments[..]) {
        (Some("option" | "result"), ..) | (Some("iter"), "Once" | "OnceWith" | "Empty", _) => true,
        (Some("array"), _, [_, length]) => matches!(length.text, "0" | "1"),
        (Some("iter"), "Cloned" | "Copied" | "Filter" | "FilterMap" | "Map", [source, ..]) => {
            is_one_shot(source)
        }
        _ => false,
    }
}

impl Evaluator<'_> {
    /// What is known of the `impl` for a user's type, which must be marked.
    pub(super) fn marked_impl(&mut self, owner: Name, value: &Value) -> Flow<Membership> {
        match self
            .user_type(value)?
            .and_then(|user| self.membership(owner, user))
        {
            Some(membership) => Ok(membership),
            None => self.missing_trait(owner, std::slice::from_ref(value)),
        }
    }

    /// The result of a user's own version of a method, if `Self` is a type that has one.
    pub(super) fn own_method(
        &mut self,
        call: &Builtin,
        arguments: &[Value],
        is_by_value: bool,
    ) -> Flow<Option<Value>> {
        let subject = match is_by_value {
            true => arguments[0].kind().cloned(),
            false => self.kind_at(&self.referent_place(&arguments[0])?),
        };
        let Some(user) = subject.as_ref().and_then(Kind::user) else {
            return Ok(None);
        };
        let Some(membership) = self.membership(call.owner, user.host) else {
            // An adapter's constructor is the same for all, and stepping it will need the `impl`.
            let adapts = call.site.result().is_some_and(|result| {
                result
                    .term()
                    .path()
                    .is_some_and(|path| path.standard_module() == Some("iter"))
                    || call.name == "by_ref"
            });
            let is_derived = call.owner == "Ord" && user.definition.derives.contains(&"Ord");
            return if adapts || is_derived {
                Ok(None)
            } else {
                self.missing_trait(call.owner, &arguments[..1])
            };
        };
        // A call in the program names its function, which would have been found. One of the
        // library's can do with any instance, unless the method's generics are more than closures
        // and what those return.
        if membership.methods.contains(&call.name)
            && call.site.facts.is_none()
            && !matches!(call.name, "eq" | "partial_cmp")
            && let Some(own) = self.implementation(call.owner, call.name, &arguments[..1])?
        {
            return self
                .invoke(own, arguments.to_vec(), call.site.none)
                .map(Some);
        }
        self.check_provided(membership, call.name).map(|()| None)
    }

    pub(super) fn iterator_method(
        &mut self,
        call: &Builtin,
        mut arguments: Vec<Value>,
    ) -> Flow<Value> {
        const BY_REFERENCE: [&str; 17] = [
            "next",
            "next_back",
            "nth",
            "nth_back",
            "size_hint",
            "len",
            "by_ref",
            "all",
            "any",
            "find",
            "find_map",
            "rfind",
            "position",
            "rposition",
            "try_fold",
            "try_rfold",
            "try_for_each",
        ];
        if let Some(result) =
            self.own_method(call, &arguments, !BY_REFERENCE.contains(&call.name))?
        {
            return Ok(result);
        }
        match (call.name, call.site.revealed, call.site.result()) {
            ("next" | "next_back", ..) => {
                arguments.push(Num::bool(call.name == "next_back").into());
                self.protocol("step", arguments, call.site.none)
            }
            // A range is in order, so `core` has no loop for these.
            ("min" | "max" | "is_sorted", ..)
                if matches!(
                    arguments[0].kind(),
                    Some(Kind::Core(Core::Range | Core::RangeInclusive))
                ) =>
            {
                if call.name == "is_sorted" {
                    return Ok(Num::TRUE.into());
                }
                let range = Value::pointer(
                    self.temporary(arguments.swap_remove(0))?,
                    PointerKind::Mutable,
                );
                self.protocol(
                    "step",
                    vec![range, Num::bool(call.name == "max").into()],
                    call.site.none,
                )
            }
            ("sum" | "product", Fact::Call(accumulator), _) => {
                self.call_chosen(accumulator, arguments, None)
            }
            ("flatten" | "flat_map", Fact::Type(inner), _) => {
                let Outline::Tuple(inner) = &inner.term().outline else {
                    return self.bug("`flatten` reveals no types");
                };
                let length = match inner[0].references() {
                    (0 | 1, base) if let Outline::Array(_, length) = base.outline => {
                        Value::some(Num::usize(length).into())
                    }
                    _ => Value::none(crate::types::Type::Scalar(Scalar::Usize)),
                };
                let batches = match call.name {
                    "flat_map" => self.library("Iterator", "map", arguments, None)?,
                    _ => arguments.swap_remove(0),
                };
                self.library(
                    "iter",
                    "flattened",
                    vec![batches, length, Num::bool(is_one_shot(inner[1])).into()],
                    None,
                )
            }
            ("try_fold" | "try_rfold" | "try_for_each", _, Some(result)) => {
                let outcome = self.library("iter", call.name, arguments, None)?;
                self.either(
                    &outcome,
                    |this, total| this.successful(total, result.term()),
                    |_, failure| Ok(failure),
                )
            }
            _ => self.library(call.owner, call.name, arguments, call.site.none),
        }
    }

    pub(super) fn iterator_over(&mut self, items: Value, site: Site) -> Flow<Value> {
        let is_mutable = items
            .referent()
            .is_some_and(|pointer| pointer.kind == PointerKind::Mutable);
        if let Some(user) = self.user_type(&items)? {
            let own = match site.facts {
                Some(facts) if facts.result.get() == facts.parameters[0].get() => return Ok(items),
                Some(_) => None,
                None => {
                    self.implementation("IntoIterator", "into_iter", std::slice::from_ref(&items))?
                }
            };
            let is_iterator = site.facts.is_none() && (is_mutable || items.referent().is_none());
            return match own {
                Some(own) => self.invoke(own, vec![items], None),
                None if is_iterator && self.membership("Iterator", user).is_some() => Ok(items),
                None => self.missing_trait(
                    if is_iterator {
                        "Iterator"
                    } else {
                        "IntoIterator"
                    },
                    &[items],
                ),
            };
        }
        // A `&mut` to a reference can only be an iterator itself.
        if items
            .referent()
            .is_some_and(|pointer| self.holds_reference(&self.resolve(pointer.place.clone())))
        {
            return Ok(items);
        }
        let (owner, name) = match (self.base_kind(&items)?, items.referent().is_some()) {
            (Some(Kind::Array), false) => ("iter", "values"),
            (Some(Kind::Array) | None, true) => {
                let slice = Place::Slice(self.as_slice(&self.referent_place(&items)?)?);
                return self.library(
                    "iter",
                    "elements",
                    vec![Value::pointer(slice, PointerKind::reference(is_mutable))],
                    None,
                );
            }
            (Some(Kind::Core(core @ (Core::Option | Core::Result))), false) => {
                (core.name(), "into_iter")
            }
            (Some(Kind::Core(core @ (Core::Option | Core::Result))), true) => {
                (core.name(), if is_mutable { "iter_mut" } else { "iter" })
            }
            (Some(_), _) => return Ok(items),
            (None, false) => return self.missing_trait("IntoIterator", &[items]),
        };
        self.library(owner, name, vec![items], None)
    }
}
