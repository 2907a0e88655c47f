name: Nightly

on:
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:
  # A release must pass all of these first.
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: Lint and make test-all, command: .ci/run --all}
          - {name: kind, command: make e2e-kind, kind: true}
          - {name: Release on kind, command: make e2e-release, kind: true}
          - {name: Older Kubernetes and Helm, command: make compat}
          - {name: Soak, command: make soak}
          - {name: Landings, command: make landings}
          - {name: Differential, command: make differential}
          - {name: Drains, command: make drains}
          - {name: Vulnerabilities, command: go run golang.org/x/vuln/cmd/govulncheck@latest ./...}
    uses: ./.github/workflows/check.yaml
    with:
      command: ${{ matrix.command }}
      kind: ${{ matrix.kind == true }}
