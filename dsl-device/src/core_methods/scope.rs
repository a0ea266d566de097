//! The names that a probe imports by a glob.

/// The siblings of `core`'s methods.
pub mod methods {
    pub use super::super::iter::methods::*;
    pub use super::super::{heap::*, option::*, pointer::*, range::*, result::*, slice::*, traits::*};
}

/// The traits that those methods are of. A call that leaves this import unused is of an inherent method.
pub mod core_traits {
    pub use std::clone::Clone as _;
    pub use std::cmp::{Ord as _, PartialEq as _, PartialOrd as _};
    pub use std::convert::{Into as _, TryInto as _};
    pub use std::iter::{DoubleEndedIterator as _, ExactSizeIterator as _, IntoIterator as _, Iterator as _};
    pub use warpsmith_core::probe::Excusable as _;
}

/// The macros that device code can use. Another of the same name makes that name ambiguous.
pub mod standard_macros {
    pub use super::core_macros::*;
    pub use std::{eprint, eprintln, panic, print, println};
    pub use warpsmith_macros::ptx;
}

pub mod core_macros {
    pub use core::{
        assert, assert_eq, assert_ne, cfg, column, concat, debug_assert, debug_assert_eq, debug_assert_ne, env, file,
        line, matches, module_path, panic, stringify, todo, unimplemented, unreachable,
    };
}

/// The derives that the compiler stands in for.
pub mod standard_derives {
    pub use std::prelude::v1::{Clone, Copy, Debug, Default, Ord, PartialEq, PartialOrd};
}
