name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    container:
      image: debian:12
      # The tests need a process that reaps orphans, shared memory for MPI, and network namespaces.
      options: --init --shm-size=2g --privileged
    env:
      CCACHE_DIR: /var/cache/ccache
      CCACHE_COMPILERCHECK: content
      CCACHE_MAXSIZE: 2G
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: /var/cache/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: .ci/run
      - run: scripts/test-memory
      - run: scripts/test-threads
