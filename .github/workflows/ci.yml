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
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false # the checks run as root, with root's caches
      # Without it, Kubernetes is built from source for the tests.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Run every check
        # The lab makes namespaces and cgroups. Koordinator's example manifests are not in this repository.
        run: sudo env "PATH=$PATH" HEADROOM_WITHOUT_SHARED_DATA=true bash .ci/run
