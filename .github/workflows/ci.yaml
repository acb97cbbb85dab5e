name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # .ci/run expects root on Debian 12, and the lab makes namespaces and overlays of its own.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init
      volumes: [/var/tmp]
    env:
      GOTOOLCHAIN: auto
      GOFLAGS: -buildvcs=false
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run
