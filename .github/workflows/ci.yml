name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: cargo test --workspace

  check:
    strategy:
      fail-fast: false
      matrix:
        check: [lint, model, simulate, checksum, sort-lines, compile-fail, package, bare-metal, sanitize, platforms]
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - if: matrix.check == 'bare-metal'
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends qemu-system-arm qemu-system-misc
      - run: ci/${{ matrix.check }}
