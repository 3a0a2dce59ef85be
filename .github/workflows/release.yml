# This workflow has never been run, and byleave has been built and tested only on x86-64 Linux with glibc.
# A version tag builds every platform and drafts a release. Publishing to PyPI and npm waits for the `publish`
# environment, which both registries must list as a trusted publisher.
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
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/dist/byleave${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >> "$GITHUB_ENV"
      - if: runner.os == 'Windows'
        run: echo AWS_LC_SYS_PREBUILT_NASM=1 >> "$GITHUB_ENV"
      - name: Build
        run: |
          rustup toolchain install 1.95 --profile minimal --component llvm-tools --target "$TARGET"
          export RUSTUP_TOOLCHAIN=1.95
          if [ "$RUNNER_OS" = Linux ]; then
            tools/bench/guided.py --target "$TARGET"
            install -D target/guided/byleave "$BINARY"
          else
            cargo build --profile dist --locked --target "$TARGET"
          fi
      - name: Check the version and take the tour
        run: |
          test "$("$BINARY" --version)" = "byleave ${GITHUB_REF_NAME#v}"
          "$BINARY" demo < /dev/null
      - name: Pack
        run: |
          python packaging/pack.py "$BINARY" --target "$TARGET"
          folder=byleave-$GITHUB_REF_NAME-$TARGET
          mkdir -p "$folder/completions"
          cp "$BINARY" README.md LICENSE-* "$folder"
          "$BINARY" manual --into "$folder/man1"
          for shell in bash elvish fish powershell zsh; do
            "$BINARY" completions "$shell" > "$folder/completions/byleave.$shell"
          done
          tar -czf "dist/$folder.tar.gz" "$folder"
          # The launcher package is the same everywhere, so one job supplies it.
          if [ "$TARGET" != x86_64-unknown-linux-musl ]; then rm dist/byleave-[0-9]*.tgz; fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum byleave-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes byleave-* SHA256SUMS

  publish:
    needs: release
    runs-on: ubuntu-24.04
    environment: publish
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: pipx run uv publish ./*.whl
      - name: Publish the platform packages, and then the launcher that depends on them
        run: for package in ./byleave-[a-z]*.tgz ./byleave-[0-9]*.tgz; do npm publish "$package"; done
