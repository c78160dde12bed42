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
      - run: ci/test
        shell: bash

  list:
    runs-on: ubuntu-latest
    outputs:
      checks: ${{ steps.list.outputs.checks }}
    steps:
      - uses: actions/checkout@v4
      # The job above runs `ci/test`, on every operating system.
      - id: list
        shell: bash
        run: |
          checks=$(.ci/run --list | jq --raw-input --null-input --compact-output '[inputs] - ["test"]')
          echo "checks=$checks" >> "$GITHUB_OUTPUT"

  check:
    needs: list
    strategy:
      fail-fast: false
      matrix:
        check: ${{ fromJSON(needs.list.outputs.checks) }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - if: matrix.check == 'bare-metal'
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends qemu-system-arm qemu-system-misc
      - if: matrix.check == 'freertos'
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends qemu-system-arm gcc-arm-none-eabi libnewlib-dev
      - run: ci/${{ matrix.check }}

  miri:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install nightly --profile minimal --component miri,rust-src
      - run: ci/miri
