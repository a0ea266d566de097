//! Types: as rustc identifies them, as the host lays them out, and as the device does.
#![allow(missing_docs, reason = "what is public here without docs is for generated code")]

mod closure;
mod encoding;
mod host;
mod kind;
mod layout;
mod reflect;
mod sample;
mod scalar;

pub use closure::{Capture, CaptureMode, ClosureType, Projection};
pub use encoding::Encoding;
pub(crate) use host::Shape;
pub use host::{HostType, TypeRef, TypeTable};
pub use kind::{Core, Definition, Kind, UserType, Variant};
pub use layout::{PointerKind, PointerType, Space, Type};
pub use reflect::{Deep, Depth, DeviceType, HostOnly, Pod, Reflect, Shallow, Stop, To};
pub use sample::Samples;
pub use scalar::Scalar;
