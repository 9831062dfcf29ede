name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_call: # by release.yml

permissions:
  contents: read

jobs:
  linux:
    name: ${{ matrix.command }} (Linux, Python ${{ matrix.python }})
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", command: bash .ci/run }
          - { python: "3.13", command: make demo test }
          - { python: "3.12", command: make test-with-5.10 }
          - { python: "3.12", command: make test-with-5.12 }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - name: Install the programs that check our exported files
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends dicom3tools plastimatch
      - run: ${{ matrix.command }}

  windows-and-macos:
    name: Demo and tests (${{ matrix.os }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    env:
      OPENBLAS_NUM_THREADS: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12" # Slicer's
          cache: pip
      - run: python -m pip install --editable ".[test]"
      - run: python -m Examples.demo demo-output
      - run: python -m pytest
