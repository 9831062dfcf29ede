name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    name: ${{ matrix.command }} (${{ matrix.os }}, Python ${{ matrix.python }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", command: bash .ci/run }
          - { os: ubuntu-latest, python: "3.13", command: make demo test }
          - { os: ubuntu-latest, python: "3.12", command: make test-with-5.10 }
          - { os: ubuntu-latest, python: "3.12", command: make test-with-5.12 }
          - { os: macos-latest, python: "3.12", command: make demo }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: ${{ matrix.command }}
