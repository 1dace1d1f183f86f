name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - run: apt-get update -qq && apt-get install -qq -y git curl bzip2 ca-certificates libc6-dev
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: build
          create-args: gcc=16 gxx=16 cmake=4.4
      - run: scripts/release
        shell: bash -el {0}
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
      - uses: actions/upload-artifact@v4
        with:
          name: windows-test-programs
          path: build-windows/bin

  # The suite runs on the released programs, and on those that MSVC builds. Only the first can stop a release.
  windows:
    needs: packages
    runs-on: windows-2022
    continue-on-error: ${{ matrix.programs == 'msvc' }}
    strategy:
      fail-fast: false
      matrix:
        programs: [released, msvc]
    defaults:
      run:
        shell: bash -el {0}
    steps:
      - uses: actions/checkout@v4
      - if: matrix.programs == 'msvc'
        uses: ilammy/msvc-dev-cmd@v1
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install -r tests/requirements.txt
      - run: scripts/windows-tools
      - name: Build with MSVC
        if: matrix.programs == 'msvc'
        shell: cmd
        run: >-
          python -m pip wheel . -w dist -Cbuild-dir=build-windows -Ccmake.define.BUILD_TESTING=ON -Ccmake.args=-GNinja
      - if: matrix.programs == 'released'
        uses: actions/download-artifact@v4
        with:
          name: windows-test-programs
          path: build-windows/bin
      - if: matrix.programs == 'released'
        uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - if: matrix.programs == 'released'
        run: unzip -oj dist/*-windows-amd64.zip '*.exe' -d build-windows/bin
      - run: build-windows/bin/memninja.exe -t selfcheck
      - run: python -m pytest --confcutdir tests/windows tests/windows

  publish:
    if: github.ref_type == 'tag'
    needs: windows
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Check that the tag is the version that was built
        run: ls "dist/memninja-${GITHUB_REF_NAME#v}-linux-x86_64.tar.gz" && mkdir wheels && cp dist/*.whl wheels
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag dist/*.* dist/conda/recipe.yaml
        env:
          GH_TOKEN: ${{ github.token }}
