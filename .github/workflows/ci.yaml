name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      # It installs system packages, and the sandboxes' tests start containers.
      - run: sudo env "PATH=$RUNNER_TEMP/bin:$PATH" .ci/run

  versions:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        combination: ["2.56:user", "2.56:root", "2.39:user"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq --no-install-recommends bubblewrap podman runc busybox-static socat
      # The user nobody must reach the checkout, and Ubuntu keeps user namespaces from ordinary users.
      - run: chmod o+x "$HOME" && sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # git 2.39 is taken from PATH, and the runner's is newer.
      - if: startsWith(matrix.combination, '2.39')
        run: |
          sudo "$RUNNER_TEMP/bin/micromamba" create --yes --quiet --prefix /opt/git-2.39 --override-channels --channel conda-forge git=2.39
          ln -s /opt/git-2.39/bin/git{,-receive-pack,-upload-pack} "$RUNNER_TEMP/bin"
      - run: sudo env "PATH=$RUNNER_TEMP/bin:$PATH" CI=true make tools test-versions ON=${{ matrix.combination }}

  macos:
    runs-on: macos-15
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: go test ./internal/proc -run Fence
