use std::error::Error;

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../../proto/deltaplan/v1/net.proto");
    let descriptors = protox::compile(["deltaplan/v1/net.proto"], ["../../proto"])?;
    pbjson_build::Builder::new()
        .register_descriptors(&descriptors.encode_to_vec())?
        .ignore_unknown_fields()
        .ignore_unknown_enum_variants()
        .build(&[".deltaplan"])?;
    // Every message is as large in memory as the largest, and these two are rare.
    prost_build::Config::new()
        .boxed(".deltaplan.v1.AddonEntry.access")
        .boxed(".deltaplan.v1.AddonEntry.credentials")
        .compile_fds(descriptors)?;

    // These travel only as bytes, and so need no JSON form.
    println!("cargo::rerun-if-changed=../../proto/deltaplan/matches/v1");
    println!("cargo::rerun-if-changed=../../proto/deltaplan/multiplayer/v1");
    println!("cargo::rerun-if-changed=../../proto/deltaplan/paths/v1");
    let files = [
        "matches/v1/match",
        "matches/v1/queue",
        "matches/v1/worker",
        "multiplayer/v1/multiplayer",
        "paths/v1/path",
    ];
    let files = files.map(|name| format!("deltaplan/{name}.proto"));
    let descriptors = protox::compile(files, ["../../proto"])?;
    prost_build::Config::new().btree_map(["."]).compile_fds(descriptors)?;
    Ok(())
}
