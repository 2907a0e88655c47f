name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: Lint and tests
    uses: ./.github/workflows/check.yaml
    with:
      command: .ci/run

  kind:
    name: Short run on kind
    uses: ./.github/workflows/check.yaml
    with:
      command: make e2e-kind-short
      kind: true
