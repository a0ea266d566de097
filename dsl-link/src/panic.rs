//! The device's panic handler. Warpsmith defines what it imports when it links a kernel.

use core::fmt::{self, Write};
use core::panic::PanicInfo;

/// As much of a message as reaches the host.
const MAX_TEXT_BYTES: usize = 320;

unsafe extern "C" {
    /// Whether the kernel is for the simulator's checks. Any other would pay in registers and stack
    /// for formatting, at each bounds check.
    safe static __warpsmith_formats: bool;

    /// Records the panic, and returns from every function up to the kernel.
    fn __warpsmith_panic(
        line: u64,
        file: *const u8,
        file_bytes: usize,
        text: *const u8,
        text_bytes: usize,
    ) -> !;
}

struct Text {
    bytes: [u8; MAX_TEXT_BYTES],
    length: usize,
}

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for (to, from) in self.bytes.iter_mut().skip(self.length).zip(text.bytes()) {
            *to = from;
            self.length += 1;
        }
        Ok(())
    }
}

/// Warpsmith knows it by name, and lets it use more stack than the function that panicked.
#[unsafe(no_mangle)]
#[inline(never)]
fn __warpsmith_format(info: &PanicInfo) -> ! {
    let mut text = Text {
        bytes: [0; MAX_TEXT_BYTES],
        length: 0,
    };
    _ = write!(text, "{}", info.message());
    report(info, text.bytes.get(..text.length).unwrap_or_default())
}

#[inline(always)]
fn report(info: &PanicInfo, text: &[u8]) -> ! {
    let (file, line) = info.location().map_or(("", 0), |at| (at.file(), at.line()));
    // SAFETY: each address is that of so many bytes.
    unsafe {
        __warpsmith_panic(
            line.into(),
            file.as_ptr(),
            file.len(),
            text.as_ptr(),
            text.len(),
        )
    }
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    if __warpsmith_formats {
        __warpsmith_format(info)
    }
    report(info, info.message().as_str().unwrap_or_default().as_bytes())
}
