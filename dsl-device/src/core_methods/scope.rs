//! What a probe imports by a glob. Traits come without their names, which would hide the user's.

/// The siblings of `core`'s methods.
pub mod methods {
    pub use super::super::ascii::{AsciiMethods as _, ByteSliceMethods as _};
    pub use super::super::atomic::AtomicMethods as _;
    pub use super::super::cell::{
        CellMethods as _, CellOfSliceMethods as _, MaybeUninitMethods as _,
    };
    pub use super::super::heap::{CollectMethods as _, ToVecMethods as _};
    pub use super::super::iter::methods::{
        AdapterMethods as _, ArrayIntoIterMethods as _, ChunksExactMethods as _,
        ChunksExactMutMethods as _, ConsumerMethods as _, DoubleEndedIteratorMethods as _,
        ExactSizeIteratorMethods as _, FallibleMethods as _, IntoIteratorMethods as _,
        IterMethods as _, IterMutMethods as _, PeekableMethods as _, RChunksExactMethods as _,
        RChunksExactMutMethods as _,
    };
    pub use super::super::option::{
        NestedOptionMethods as _, OptionDerefMethods as _, OptionMethods as _,
        OptionOfPairMethods as _, OptionOfReferenceMethods as _, OptionOfResultMethods as _,
    };
    pub use super::super::pointer::{ConstPointerMethods as _, MutPointerMethods as _};
    pub use super::super::range::{
        BoundMethods as _, BoundOfReferenceMethods as _, RangeFromMethods as _,
        RangeInclusiveMethods as _, RangeMethods as _, RangeToInclusiveMethods as _,
        RangeToMethods as _,
    };
    pub use super::super::result::{
        ControlFlowMethods as _, NestedResultMethods as _, ResultDerefMethods as _,
        ResultMethods as _, ResultOfOptionMethods as _, ResultOfReferenceMethods as _,
    };
    pub use super::super::slice::{
        ArrayMethods as _, SliceMethods as _, SliceOfArraysMethods as _,
    };
    pub use super::super::sort::SortMethods as _;
    pub use super::super::split::{
        SplitMethods as _, SplitOffMethods as _, SplitOffMutMethods as _,
    };
    pub use super::super::text::{CharMethods as _, StrMethods as _};
    pub use super::super::traits::{
        AsMutMethods as _, AsRefMethods as _, BoolMethods as _, CloneMethods as _,
        IntoMethods as _, OrdMethods as _, OrderingMethods as _, PartialEqMethods as _,
        PartialOrdMethods as _, TryIntoMethods as _,
    };
    pub use super::super::wrappers::{
        NonZeroMethods as _, SaturatingMethods as _, WrappingMethods as _,
    };
}

/// The methods by which a probe puts questions to rustc.
pub mod questions {
    pub use super::super::numbers::questions::{
        IsBehindOne as _, IsBehindThree as _, IsBehindTwo as _, IsNoNumber as _, IsNumber as _,
        PendingNumber as _,
    };
    pub use super::super::receiver::{
        EarlierWithSecondTarget as _, EarlierWithTarget as _, EarlierWithValue as _,
        EarlierWithoutSecondTarget as _, EarlierWithoutTarget as _, EarlierWithoutValue as _,
        ReachesNominal as _, ReachesNothing as _, ReachesOpaque as _, ReachesSecondTarget as _,
        ReachesTarget as _, Unreachable as _,
    };
    pub use warpsmith_core::probe::Announces as _;
    pub use warpsmith_core::probe::imported::NeedsNoConfirming as _;
    pub use warpsmith_core::probe::questions::{
        IndexesBehindOne as _, IndexesBehindThree as _, IndexesBehindTwo as _, IndexesItself as _,
        IndexesNothing as _, SettlesFirst as _, SettlesLast as _, SettlesSecond as _,
        WithCopy as _, WithDeref as _, WithDrop as _, WithoutCopy as _, WithoutDeref as _,
        WithoutDrop as _,
    };
}

/// The traits that those methods are of. A call that leaves this import unused is of an inherent
/// method.
pub mod core_traits {
    pub use std::clone::Clone as _;
    pub use std::cmp::{Ord as _, PartialEq as _, PartialOrd as _};
    pub use std::convert::{AsMut as _, AsRef as _, Into as _, TryInto as _};
    pub use std::iter::{
        DoubleEndedIterator as _, ExactSizeIterator as _, IntoIterator as _, Iterator as _,
    };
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
        assert, assert_eq, assert_ne, cfg, column, concat, debug_assert, debug_assert_eq,
        debug_assert_ne, env, file, line, matches, module_path, panic, stringify, todo,
        unimplemented, unreachable,
    };
}

/// The derives that the compiler stands in for.
pub mod standard_derives {
    pub use std::prelude::v1::{Clone, Copy, Debug, Default, Hash, Ord, PartialEq, PartialOrd};
}
