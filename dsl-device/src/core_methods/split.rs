//! The methods that cut a slice at separators, or take an element off one of its ends.

use super::*;

/// The methods that shorten the slice behind a reference.
#[core_methods(&'a [T])]
pub trait SplitOffMethods<'a, T: 'a> {
    fn split_off_first(&mut self) -> Option<&'a T>;
    fn split_off_last(&mut self) -> Option<&'a T>;
}
impl<'a, T> SplitOffMethods<'a, T> for &'a [T] {}

#[core_methods(&'a mut [T])]
pub trait SplitOffMutMethods<'a, T: 'a> {
    fn split_off_first_mut(&mut self) -> Option<&'a mut T>;
    fn split_off_last_mut(&mut self) -> Option<&'a mut T>;
}
impl<'a, T> SplitOffMutMethods<'a, T> for &'a mut [T] {}

macro_rules! split_off {
    ($($name:ident = $split:ident;)*) => {$(
        #[library(slice)]
        fn $name(slice: &mut &mut [Any]) -> Option<Any> {
            let (end, rest) = copy(slice).$split()?;
            *slice = retype(rest);
            Some(retype(end))
        }
    )*};
}

split_off! {
    split_off_first = split_first;
    split_off_last = split_last;
    split_off_first_mut = split_first_mut;
    split_off_last_mut = split_last_mut;
}

/// Declares the methods that cut a slice at separators, each for `&self` and for `&mut self`.
macro_rules! separations {
    ($($name:ident $changing:ident ($($limit:ident)?) -> $result:ident $changed:ident,
        mirrored: $is_mirrored:literal, inclusive: $is_inclusive:literal;)*) => {
        #[core_methods([T])]
        pub trait SplitMethods<T> {
            $(
                fn $name<F: FnMut(&T) -> bool>(&self, $($limit: usize,)? test: F) -> std::slice::$result<'_, T, F> {
                    let mut pieces = iter::separated(self, test, $is_inclusive);
                    pieces.is_mirrored = $is_mirrored;
                    $(pieces.limit = Some($limit);)?
                    retype(pieces)
                }

                fn $changing<F: FnMut(&T) -> bool>(&mut self, $($limit: usize,)? test: F) -> std::slice::$changed<'_, T, F> {
                    let mut pieces = iter::separated(self, test, $is_inclusive);
                    pieces.is_mirrored = $is_mirrored;
                    $(pieces.limit = Some($limit);)?
                    retype(pieces)
                }
            )*

            fn chunk_by<F: FnMut(&T, &T) -> bool>(&self, test: F) -> std::slice::ChunkBy<'_, T, F> {
                retype(iter::runs(self, test))
            }

            fn chunk_by_mut<F: FnMut(&T, &T) -> bool>(&mut self, test: F) -> std::slice::ChunkByMut<'_, T, F> {
                retype(iter::runs(self, test))
            }
        }
    };
}

separations! {
    split split_mut () -> Split SplitMut, mirrored: false, inclusive: false;
    rsplit rsplit_mut () -> RSplit RSplitMut, mirrored: true, inclusive: false;
    splitn splitn_mut (limit) -> SplitN SplitNMut, mirrored: false, inclusive: false;
    rsplitn rsplitn_mut (limit) -> RSplitN RSplitNMut, mirrored: true, inclusive: false;
    split_inclusive split_inclusive_mut () -> SplitInclusive SplitInclusiveMut, mirrored: false, inclusive: true;
}
impl<T> SplitMethods<T> for [T] {}
