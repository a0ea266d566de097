//! The kinds of pointer, and the address spaces that they lead into.

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PointerKind {
    Raw,
    Shared,
    Mutable,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    /// It may be any of the others.
    Generic,
    Global,
    Shared,
    Local,
}

impl Space {
    pub fn llvm(self) -> &'static str {
        match self {
            Self::Generic | Self::Local => "ptr",
            Self::Global => "ptr addrspace(1)",
            Self::Shared => "ptr addrspace(3)",
        }
    }
}

impl PointerKind {
    pub fn reference(mutable: bool) -> Self {
        if mutable { Self::Mutable } else { Self::Shared }
    }
}
