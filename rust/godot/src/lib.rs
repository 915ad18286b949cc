//! The GDExtension: six nodes on top of the transport's drivers.
//!
//! Scripts call back into a node from its signals, its providers and its transports. So a function
//! that runs script code takes the node as a `Gd`, and holds no borrow of it across that call. The
//! script may also have freed any node, so each is checked before it is used again.

#![allow(
    unsafe_code,
    reason = "gdext's entry point is an unsafe trait, and its macro drops a narrower allow"
)]

mod client;
mod convert;
mod discovery;
mod engine;
mod instances;
mod matches;
mod multiplayer;
mod outcome;
mod peer;
mod pilots;
mod raw_class;
mod server;
mod ticker;
mod unload;
mod zone;

use godot::init::InitStage;
use godot::prelude::*;

struct DeltaplanNet;

#[gdextension]
unsafe impl ExtensionLibrary for DeltaplanNet {
    fn on_stage_init(stage: InitStage) {
        if stage == InitStage::Scene {
            multiplayer::register();
        }
    }

    fn on_stage_deinit(stage: InitStage) {
        if stage == InitStage::Scene {
            client::forget_transports();
            instances::detach_all();
            multiplayer::unregister();
            unload::prepare();
        }
    }
}
