//! Without the feature `mapping`, no router is asked.

use std::io;

use deltaplan_zone::reach::Reachability;

use crate::config::MappingConfig;

pub enum Mapper {}

#[rustfmt::skip]
impl Mapper {
    pub fn start(_: MappingConfig, _: impl Fn(Reachability)) -> io::Result<Self> { Err(crate::left_out("mapping")) }
}
