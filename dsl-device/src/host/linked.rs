//! Reports a panic in the code of an exported function.

use super::failure::record_panic;
use warpsmith_core::linked::{MAX_FILE_BYTES, MAX_TEXT_BYTES};
use warpsmith_macros::device;

/// Sends the message's number, a word with the line and the two lengths, and then the bytes of the
/// file's name and of the text. The thread ends after this.
#[device]
pub(crate) fn report_linked_panic(number: u64, line: u64, file: &[u8], text: &[u8]) {
    let file_bytes = file.len().min(MAX_FILE_BYTES);
    let text_bytes = text.len().min(MAX_TEXT_BYTES);
    let bytes = file_bytes + text_bytes;
    let file = file.as_ptr().wrapping_add(file.len() - file_bytes);
    let text = text.as_ptr().wrapping_sub(file_bytes);
    // SAFETY: those limits make it fit in a message, and each byte is in one of the two slices.
    unsafe {
        record_panic(2 + ((bytes + 7) >> 3), |words| {
            *words = number;
            *words.add(1) = line | (file_bytes as u64) << 32 | (text_bytes as u64) << 48;
            for index in 0..bytes {
                let from = if index < file_bytes { file } else { text };
                *words.add(2).cast::<u8>().add(index) = *from.wrapping_add(index);
            }
        });
    }
}
