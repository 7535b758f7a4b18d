name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  build:
    strategy:
      matrix:
        # The oldest Ubuntu, since a binary runs on no older C library than it was built with.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, windows-2022]
    runs-on: ${{ matrix.runner }}
    steps:
      - run: git config --global core.symlinks true
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: scripts/release pack
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {path: dist, merge-multiple: true}
      - run: scripts/release publish "$GITHUB_REF_NAME"
        env:
          GH_TOKEN: ${{ github.token }}
