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
    prost_build::Config::new().compile_fds(descriptors)?;
    Ok(())
}
