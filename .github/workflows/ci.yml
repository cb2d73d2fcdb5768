name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      ORCHESTRATE_TOOLS_DIR: /home/runner/orchestrate-tools
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ${{ env.ORCHESTRATE_TOOLS_DIR }}
          key: tools-${{ runner.os }}-${{ hashFiles('test/tools/**') }}
          restore-keys: tools-${{ runner.os }}-
      - run: .ci/run
