name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: ["3.11", "3.12", "3.13"]
    # Debian has Chromium as a package, where Ubuntu has only a snap.
    container: python:${{ matrix.python }}-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
