//! How a connection has ended, which decides how long its seat and its lead are kept.

use deltaplan_link::Time;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Departure {
    /// The game has closed it, or its browser has because the page is gone.
    Closed,
    /// It was reset, or the relay has ended it.
    Broken,
    /// The link has failed, so the pilot is likely to be back. They were last heard at this moment.
    Silent(Time),
}
