name: Build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUST_VERSION: "1.95"
  # That of Godot's official web templates.
  EMSCRIPTEN_VERSION: 4.0.20

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # Debian, because the tests unpack its Godot. Privileged, because they make network namespaces.
    container: &debian
      image: rust:1.95-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v6
      - run: bash .ci/run

  macos-library:
    runs-on: macos-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - run: rustup default "$RUST_VERSION" && rustup target add aarch64-apple-darwin x86_64-apple-darwin
      - run: cargo xtask package macos
      - uses: actions/upload-artifact@v6
        with:
          name: macos-library
          path: dist/*.zip

  web-libraries:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - run: rustup default "$RUST_VERSION" && rustup component add rust-src
      - name: Install emsdk
        run: |
          git clone --depth 1 --branch "$EMSCRIPTEN_VERSION" https://github.com/emscripten-core/emsdk "$RUNNER_TEMP/emsdk"
          "$RUNNER_TEMP/emsdk/emsdk" install "$EMSCRIPTEN_VERSION"
          "$RUNNER_TEMP/emsdk/emsdk" activate "$EMSCRIPTEN_VERSION"
          echo "EMSDK=$RUNNER_TEMP/emsdk" >> "$GITHUB_ENV"
      - run: cargo xtask package web
      - uses: actions/upload-artifact@v6
        with:
          name: web-libraries
          path: dist/*.zip

  package:
    needs: [macos-library, web-libraries]
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container: *debian
    steps:
      - uses: actions/checkout@v6
        with:
          # `cargo install --git` needs a whole repository.
          fetch-depth: 0
      - uses: actions/download-artifact@v7
        with:
          name: macos-library
          path: target/macos-library
      - uses: actions/download-artifact@v7
        with:
          name: web-libraries
          path: target/web-libraries
      - name: Install the tools
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends \
            gcc-mingw-w64-x86-64-win32 iproute2 patchelf python3-pip wine wine64
          pip install --break-system-packages cargo-zigbuild==0.24.1 ziglang==0.17.1
          rustup target add x86_64-pc-windows-gnu
          git config --global --add safe.directory '*'
      - run: cargo xtask package linux windows --merge target/macos-library/*.zip --merge target/web-libraries/*.zip
      - run: cargo xtask verify compat export server sandbox wine
      - uses: actions/upload-artifact@v6
        with:
          name: dist
          path: dist/

  native:
    name: ${{ matrix.system }}, Godot ${{ matrix.version }}
    needs: package
    strategy:
      fail-fast: false
      matrix:
        system: [windows, macos, ubuntu]
        # The oldest that the library is built for, the one that the job `test` has from Debian, and the newest.
        version: [4.4.1-stable, 4.6.3-stable, 4.7-stable]
        include:
          - system: windows
            download: win64.exe
            godot: "*_console.exe"
            library: windows-x86_64/deltaplan_net.dll
          - system: macos
            download: macos.universal
            godot: Godot.app/Contents/MacOS/Godot
            library: macos/libdeltaplan_net.framework/libdeltaplan_net
          - system: ubuntu
            download: linux.x86_64
            godot: "*.x86_64"
            library: linux-x86_64/libdeltaplan_net.so
    runs-on: ${{ matrix.system }}-latest
    timeout-minutes: 90
    env:
      # There are no namespaces here. The runner is the tests' own machine, and they take turns on it.
      DELTAPLAN_TEST_ISOLATED: "1"
      RUST_TEST_THREADS: "1"
      DELTAPLAN_NET_LIBRARY: target/zip/addons/deltaplan_net/bin/${{ matrix.library }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          name: dist
          path: dist
      - run: rustup default "$RUST_VERSION"
      - name: Add the loopback addresses that the tests connect from
        if: matrix.system == 'macos'
        run: for host in 2 3 9 66; do sudo ifconfig lo0 alias "127.0.0.$host"; done
      - name: Run the Rust tests, those on real sockets included
        if: matrix.version == '4.6.3-stable' && matrix.system != 'ubuntu'
        run: >-
          cargo test --locked --no-fail-fast
          -p deltaplan-protocol -p deltaplan-link -p deltaplan-zone -p deltaplan-relay -p deltaplan-matches -p deltaplan-sim
          -p deltaplan-transport -p deltaplan-server
      - run: mkdir -p target
      - name: Unpack Godot and the addon
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release download ${{ matrix.version }} --repo godotengine/godot --output target/godot.zip \
            --pattern "Godot_v${{ matrix.version }}_${{ matrix.download }}.zip"
          unzip -q target/godot.zip -d target/official
          unzip -q dist/*.zip -d target/zip
          godot=$(ls target/official/${{ matrix.godot }})
          echo "GODOT=$GITHUB_WORKSPACE/$godot" >> "$GITHUB_ENV"
      - name: Run the cases that need no namespaces on the packed library
        run: cargo xtask test --portable
        env:
          # Godot 4.4 has no Logger, so the cases that need one must be allowed to skip there.
          CI: ${{ matrix.version != '4.4.1-stable' }}
      - name: Play two games on it
        run: cargo xtask demo --headless

  web:
    name: Chromium, Godot ${{ matrix.version }}
    needs: package
    strategy:
      fail-fast: false
      matrix:
        version: [4.6.3-stable, 4.7-stable]
    runs-on: ubuntu-latest
    timeout-minutes: 120
    container: *debian
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          name: dist
          path: dist
      - name: Install the tools
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends chromium iproute2 nftables nginx openssl unzip
      - name: Install the official Godot and its web templates
        env:
          VERSION: ${{ matrix.version }}
        run: |
          mkdir -p target/official && cd target/official
          for file in linux.x86_64.zip export_templates.tpz; do
            curl --fail --silent --show-error --location --output "$file" \
              "https://github.com/godotengine/godot/releases/download/$VERSION/Godot_v${VERSION}_$file"
          done
          unzip -q linux.x86_64.zip
          templates=$HOME/.local/share/godot/export_templates/${VERSION/-/.}
          mkdir -p "$templates"
          unzip -q -j export_templates.tpz 'templates/web_dlink*' -d "$templates"
          echo "GODOT=$PWD/Godot_v${VERSION}_linux.x86_64" >> "$GITHUB_ENV"
      - run: cargo xtask verify web

  release:
    if: github.ref_type == 'tag'
    needs: [test, native, web]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: dist
          path: dist
      - name: Check that the tag names this version
        run: ls "dist/deltaplan_net-${GITHUB_REF_NAME#v}.zip"
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
