# The README's tests and the release files, on each real system. .ci/run has every other check.
name: Systems

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy
      # Ubuntu refuses the namespaces in which some tests mount a small disk.
      - if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo run --locked -- --shell 'ls -l'
      - run: cargo test --locked --no-fail-fast
      - run: cargo clippy --locked --lib --bins --tests -- -D warnings

  files:
    if: github.event_name != 'pull_request'
    strategy:
      fail-fast: false
      matrix:
        include:
          - system: ubuntu-24.04
            targets: x86_64-unknown-linux-musl aarch64-unknown-linux-musl
          - system: macos-15
            targets: aarch64-apple-darwin x86_64-apple-darwin
          - system: windows-2025
            targets: x86_64-pc-windows-gnu
    runs-on: ${{ matrix.system }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/micromamba/micromamba
          init-shell: none
      - if: runner.os != 'Linux'
        run: |
          rustup target add ${{ matrix.targets }}
          pip install maturin==1.17.2
      - run: python release/build ${{ matrix.targets }}
      - name: Install this system's wheels, and run them
        run: |
          pip install --no-index --find-links target/files raw-sessions raw-sessions-python
          raw --shell 'echo otter'
          raw search otter
          python -c 'import raw_sessions'
      - uses: actions/upload-artifact@v4
        with:
          name: files-${{ runner.os }}
          path: target/files
          if-no-files-found: error
