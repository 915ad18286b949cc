# From the checkout's top folder:
#   docker build --file rust/server/deploy/Dockerfile --tag deltaplan-server .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# With --target, the flag stays away from build scripts and macros, which can't be static.
RUN RUSTFLAGS=-Ctarget-feature=+crt-static cargo build --locked --release --target host-tuple \
        --package deltaplan-server --bin deltaplan-server \
    && cp target/*/release/deltaplan-server / \
    && mkdir /state

FROM scratch
COPY --from=build /deltaplan-server /
COPY --from=build --chown=65534:65534 /state /state
USER 65534:65534
ENV DELTAPLAN_STATE_FILE=/state/state.json
# SQLite sorts a large leaderboard in a temporary file, and the image has no other folder.
ENV SQLITE_TMPDIR=/state
VOLUME /state
EXPOSE 8080/tcp 8080/udp
ENTRYPOINT ["/deltaplan-server"]
