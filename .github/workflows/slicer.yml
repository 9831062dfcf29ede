name: Tests in the released Slicer

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # a new Slicer release can break what did not change

permissions:
  contents: read

jobs:
  slicer:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Install a virtual screen and the libraries that Slicer needs
        run: |
          sudo apt-get update
          sudo apt-get install --yes xvfb libgl1-mesa-dri libglu1-mesa libpulse-mainloop-glib0 libnss3 \
            libasound2t64 qt5dxcb-plugin libsm6 libxcb-cursor0
      - name: Download Slicer
        run: |
          mkdir "$RUNNER_TEMP/slicer"
          curl --fail --location --retry 3 --output "$RUNNER_TEMP/slicer.tar.gz" \
            "https://download.slicer.org/download?os=linux&stability=release"
          tar --extract --file "$RUNNER_TEMP/slicer.tar.gz" --strip-components 1 --directory "$RUNNER_TEMP/slicer"
      - run: make test-slicer SLICER="$RUNNER_TEMP/slicer/Slicer"
