//! Small results that a library keeps in the disk cache, such as an autotuner's.

use crate::Device;
use crate::cache::{Digest, Disk, Kind};
use std::hash::Hash;

impl Device {
    /// Keeps some bytes in the disk cache under `key`, for this model of card and this driver.
    ///
    /// They can be lost at any time, as the rest of the cache can, and nothing is kept if that is
    /// off.
    pub fn store_record(&self, key: &impl Hash, record: &[u8]) {
        if let Ok(Some(disk)) = Disk::get() {
            disk.write(Kind::Record, self.record_key(key), record);
        }
    }

    /// Finds what any process has kept with [`Self::store_record`].
    pub fn stored_record(&self, key: &impl Hash) -> Option<Vec<u8>> {
        Disk::get().ok()??.read(Kind::Record, self.record_key(key))
    }

    fn record_key(&self, key: &impl Hash) -> Digest {
        let card = self.properties();
        let driver = self.stream.core().backend.driver_version();
        Digest::of(&(&card.name, card.multiprocessors, driver, key))
    }
}
