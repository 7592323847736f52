name: Test and bundle

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Test and lint
        if: runner.os == 'Linux'
        run: .ci/run
      - name: Test
        if: runner.os != 'Linux'
        env:
          PYTHONUTF8: "1" # The tests write their own files as text.
        run: |
          python -m pip install --editable ".[test]"
          python -m pip install --no-deps cblearn==0.4.0
          python -m pytest -q

  bundle:
    strategy:
      fail-fast: false
      matrix:
        # A Linux bundle runs only where the C library is at least as new as the builder's.
        os: [ubuntu-24.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Build and check
        if: runner.os != 'Windows'
        run: packaging/run bundle
      - name: Build and check on Windows
        if: runner.os == 'Windows'
        run: |
          python -m pip install --editable ".[bundle]"
          python -m PyInstaller --noconfirm packaging/bundle.spec
          python packaging/check_bundle.py --pictures build/pictures
      # An artifact would lose the links and the permission to execute.
      - name: Pack
        env:
          FOLDER: ${{ runner.os == 'macOS' && 'picasso-gui.app' || 'picasso-gui' }}
        run: tar -czf "picasso-gui-$RUNNER_OS-$RUNNER_ARCH.tar.gz" -C dist "$FOLDER"
      - uses: actions/upload-artifact@v5
        with:
          name: picasso-gui-${{ runner.os }}
          path: picasso-gui-*.tar.gz
          if-no-files-found: error
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: screenshots-${{ runner.os }}
          path: build/pictures
