//! `AsRef`, `AsMut`, `Borrow` and `BorrowMut`.

use super::digest_of;
use std::borrow::{Borrow, BorrowMut};
use warpsmith::prelude::*;

#[device]
struct Packet {
    header: u32,
    bytes: [u8; 3],
}

#[device]
impl AsRef<[u8]> for Packet {
    fn as_ref(&self) -> &[u8] {
        self.bytes[1..].as_ref()
    }
}

#[device]
impl AsRef<u32> for Packet {
    fn as_ref(&self) -> &u32 {
        &self.header
    }
}

#[device]
impl Borrow<[u8]> for Packet {
    fn borrow(&self) -> &[u8] {
        self.bytes.borrow()
    }
}

#[device]
fn viewed(bytes: impl AsRef<[u8]>) -> u64 {
    digest_of(bytes.as_ref())
}

#[device]
fn borrowed(bytes: impl Borrow<[u8]>) -> u64 {
    digest_of(bytes.borrow())
}

#[device]
fn change(mut bytes: impl AsMut<[u8]>, mut count: impl BorrowMut<u32>) {
    bytes.as_mut().reverse();
    *count.borrow_mut() += 1;
}

agree! {
    fn views_pass_through_references(a: u8, b: u32) {
        let mut packet = Packet { header: b, bytes: [a, 1, 2] };
        change(&mut packet.bytes, &mut packet.header);
        change(packet.bytes, packet.header);
        let mut optional = Some(&mut packet.header);
        optional.as_deref_mut().map(|header| *header *= 3);
        (
            [viewed(&&packet), viewed([a, 4]), viewed("text"), borrowed(&packet.bytes[1..])],
            *<&Packet as AsRef<u32>>::as_ref(&&packet),
            borrowed(packet),
        )
    }
}

impl AsRef<[u8; 3]> for Packet {
    fn as_ref(&self) -> &[u8; 3] {
        &[7; 3]
    }
}

refused! {
    fn an_unmarked_view_is_refused(out) {
        let packet = Packet { header: 1, bytes: [2; 3] };
        out[0] = <&Packet as AsRef<[u8; 3]>>::as_ref(&&packet)[0].into(); // refused: unmarked
    } => "the `AsRef<[u8; 3]>` of `&Packet` is not device code" at ["unmarked"];
}
