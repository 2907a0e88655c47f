# Runs one command in a checkout, for ci.yaml and nightly.yaml.
name: Check

on:
  workflow_call:
    inputs:
      command:
        type: string
        required: true
      kind:
        description: Whether the command needs kind.
        type: boolean
        default: false

permissions:
  contents: read

jobs:
  run:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # The tests build the last release from git's history.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          # Not go.mod's version, which is the oldest that works and lacks later security fixes.
          go-version: 1.26.x
          check-latest: true
          cache-dependency-path: "**/go.sum"
      - name: Install kind
        if: inputs.kind
        run: go install sigs.k8s.io/kind@v0.33.0
      - run: ${{ inputs.command }}
        env:
          KIND_NODE_IMAGE: kindest/node:v1.34.3
          # The runner has its own kubectl and helm, at versions that change.
          E2E_KUBERNETES: 1.34.3
          E2E_HELM: 4.2.0
