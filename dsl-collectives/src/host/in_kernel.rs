//! A communicator in a user's kernel.

use super::communicator::Communicator;
use crate::device::call::{Call, Collective, Meeting};
use crate::device::channel::Channel;
use crate::device::link::{Link, Protocol};
use crate::device::session::{Broken, Session, agree};
use warpsmith_device::block;
use warpsmith_macros::device;

#[device]
impl Communicator {
    /// In a kernel: lends this block its channel of the ring, and gives what `steps` does.
    ///
    /// It counts as one collective call, so every thread of the kernel calls it, once, and every
    /// rank launches as many blocks, with the same `protocol` and `tag`. Put in the tag whatever
    /// else they must agree on, such as a length. If they differ, a step fails, or a block does not
    /// receive just what was sent to it, the launch fails with the cause and this does not return.
    ///
    /// Launch the kernel on [`Self::stream`], with at most [`Self::channel_count`] blocks of at
    /// least 32 threads. It panics if the ranks are on several hosts.
    pub fn with_channel<R>(
        &self,
        protocol: Protocol,
        tag: u64,
        steps: impl FnOnce(&mut Channel) -> Result<R, Broken>,
    ) -> R {
        assert!(
            self.rank_count() == self.places(),
            "`with_channel` needs all the ranks on one host"
        );
        let collective = Collective::Custom as u8;
        let method = protocol as u8;
        let blocks = block::count() as u8;
        let call = Call {
            count: tag,
            collective,
            method,
            blocks,
            ..Call::default()
        };
        Session::run(
            &self.endpoint,
            Meeting::of_all(call, self.endpoint.geometry.ranks),
            |session| {
                let mut channel = Channel {
                    // SAFETY: the session has no other link.
                    link: unsafe { Link::in_ring(session, protocol) },
                    outcome: Ok(()),
                };
                let result = steps(&mut channel)?;
                channel
                    .outcome
                    .and_then(|()| agree(session.check_peers()))?;
                channel
                    .link
                    .settle()
                    .and_then(|()| session.muster())
                    .map(|()| result)
            },
        )
    }
}
