name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  checks:
    uses: ./.github/workflows/nightly.yaml

  release:
    needs: checks
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
      # cosign signs with the workflow's own identity, so there is no key to keep.
      id-token: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version: 1.26.x
          check-latest: true
          # Nothing that another run wrote goes into a release.
          cache: false
      - uses: sigstore/cosign-installer@6f9f17788090df1f26f669e9d70d6ae9567deba6 # v4.1.2
      - name: Log in to GitHub's registry
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/respread" >>"$GITHUB_ENV"
        env:
          TOKEN: ${{ github.token }}
      - name: Build and push
        run: >-
          make release VERSION="$GITHUB_REF_NAME" IMAGE="$IMAGE" PUSH=true
          URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - name: Sign
        run: |
          xargs cosign sign --yes <"dist/respread_${GITHUB_REF_NAME#v}_digests.txt"
          checksums=dist/respread_${GITHUB_REF_NAME#v}_checksums.txt
          cosign sign-blob --yes --bundle "$checksums.sigstore.json" "$checksums"
      - name: Publish the files
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes --prerelease="$PRERELEASE"
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
