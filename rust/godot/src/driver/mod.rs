//! All that the nodes use of sockets, threads, clocks and files. No other folder names `deltaplan_transport`, so a
//! platform without them brings its own `Driver` here. Plug-in transports run between frames, on top of any driver.

pub mod factories;
mod peer;
mod plug_in;
mod probe;

pub use deltaplan_transport::calls::{Caller, Query, Searcher, party_of};
#[cfg(all(feature = "native", not(feature = "web")))]
pub use deltaplan_transport::client::ClientDriver;
pub use deltaplan_transport::config::{Audience, EmbeddedConfig, ExtraRoots, HostConfig};
pub use deltaplan_transport::driver::Driver;
pub use deltaplan_transport::embedded::Embedded;
#[cfg(not(any(feature = "native", feature = "web")))]
pub use deltaplan_transport::frame_driver::FrameDriver as ClientDriver;
pub use deltaplan_transport::lan::{Announcer, Listener};
pub use deltaplan_transport::saved_seat::SavedSeat;
pub use deltaplan_transport::threads::wind_down;
#[cfg(feature = "web")]
pub use deltaplan_transport::web::WebDriver as ClientDriver;
pub use deltaplan_transport::worker::WorkerDriver;
pub use deltaplan_transport::{clock, left_out, page, random_seed};
pub use peer::{Peer, PeerState};
pub use plug_in::PlugIns;
