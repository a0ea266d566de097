use warpsmith::prelude::*;

#[device(pod)]
#[derive(Clone, Copy)]
struct NoRepr(u32);

#[device(pod)]
#[derive(Clone, Copy)]
#[repr(C)]
struct Padded(u8, u32);

#[device(pod)]
#[derive(Clone, Copy)]
#[repr(C)]
struct MaybePadded<T>(u8, T);

#[device(pod)]
#[derive(Clone, Copy)]
#[repr(C)]
struct InvalidBitPatterns(bool);

#[device(pod)]
enum NotAStruct {
    Only,
}

#[device]
#[repr(C, packed)]
struct Packed(u8);

fn main() {}
