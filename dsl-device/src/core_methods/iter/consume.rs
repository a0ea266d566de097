//! The loops behind the methods that consume an iterator.

use super::*;
use std::cmp::Ordering;

#[library]
pub fn fold_from(mut items: Any, end: End, mut total: Any, step: fn(Any, Any) -> Any) -> Any {
    drain(&mut items, end, &mut |item| {
        total = step(copy(&total), item)
    });
    total
}

/// A sum or a product of numbers.
#[library(iter)]
fn total(items: Any, first: Any, multiplies: bool) -> Any {
    fold_from(
        items,
        FRONT,
        first,
        retype(|total: Any, item: Any| combined(total, item, multiplies)),
    )
}

/// Gives `Ok` of the total, or `Err` of the result of the step that failed.
#[library]
fn try_fold_from(
    items: &mut Any,
    end: End,
    mut total: Any,
    step: fn(Any, Any) -> Any,
) -> Result<Any, Any> {
    let mut fails = |item| match tried(step(copy(&total), item)) {
        Ok(next) => {
            total = next;
            None
        }
        Err(failure) => Some(failure),
    };
    if let Some(failure) = first_found(items, end, &mut fails) {
        Err(failure)
    } else {
        Ok(total)
    }
}

#[library(iter)]
fn try_fold(items: &mut Any, first: Any, step: fn(Any, Any) -> Any) -> Result<Any, Any> {
    try_fold_from(items, FRONT, first, step)
}

#[library(iter)]
fn try_rfold(items: &mut Any, first: Any, step: fn(Any, Any) -> Any) -> Result<Any, Any> {
    try_fold_from(items, BACK, first, step)
}

#[library(iter)]
fn try_for_each(items: &mut Any, function: fn(Any) -> Any) -> Result<Any, Any> {
    try_fold_from(
        items,
        FRONT,
        retype(()),
        retype(|_: Any, item: Any| function(item)),
    )
}

/// Each item after its key.
#[library]
pub fn keyed(items: Any, key: fn(&Any) -> Any) -> std::iter::Empty<(Any, Any)> {
    retype(map::mapped(
        items,
        retype(move |item: Any| (key(&item), item)),
    ))
}

/// The order of the first pair of items that are not equal, or else that of the lengths.
#[library]
pub fn order(
    mut items: Any,
    others: Any,
    compare: &dyn Fn(Any, Any) -> Option<Ordering>,
) -> Option<Ordering> {
    let mut others = others.into_iter();
    let mut decides = |item| {
        let order = if let Some(other) = others.step(FRONT) {
            compare(item, other)
        } else {
            Some(Ordering::Greater)
        };
        (!order.is_some_and(Ordering::is_eq)).then_some(retype(order))
    };
    if let Some(order) = first_found(&mut items, FRONT, &mut decides) {
        return retype(order);
    }
    Some(if others.step(FRONT).is_some() {
        Ordering::Less
    } else {
        Ordering::Equal
    })
}

/// A sum or a product of `Option`s or `Result`s. Gives `Err` of the first item that is a failure.
#[library(iter)]
fn fallible_total(mut items: Any, mut total: Any, multiplies: bool) -> Result<Any, Any> {
    let mut fails = |item| match tried(item) {
        Ok(number) => {
            total = combined(copy(&total), number, multiplies);
            None
        }
        Err(failure) => Some(failure),
    };
    if let Some(failure) = first_found(&mut items, FRONT, &mut fails) {
        Err(failure)
    } else {
        Ok(total)
    }
}
