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
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, system: linux, file: slicer.tar.gz, executable: Slicer }
          - { os: windows-latest, system: win, file: slicer.exe, executable: Slicer.exe }
          - { os: macos-15-intel, system: macosx, file: slicer.dmg, executable: Slicer.app/Contents/MacOS/Slicer }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Download Slicer
        working-directory: ${{ runner.temp }}
        run: |
          mkdir slicer
          curl --fail --location --retry 3 --output ${{ matrix.file }} \
            "https://download.slicer.org/download?os=${{ matrix.system }}&stability=release"

      - name: Install Slicer, the libraries that it needs and a virtual screen
        if: runner.os == 'Linux'
        working-directory: ${{ runner.temp }}
        run: |
          sudo apt-get update
          sudo apt-get install --yes xvfb libgl1-mesa-dri libglu1-mesa libpulse-mainloop-glib0 libnss3 \
            libasound2t64 qt5dxcb-plugin libsm6 libxcb-cursor0
          tar --extract --file slicer.tar.gz --strip-components 1 --directory slicer
      - name: Install Slicer
        if: runner.os == 'macOS'
        working-directory: ${{ runner.temp }}
        run: |
          PAGER="cat" hdiutil attach slicer.dmg -nobrowse -mountpoint image <<< Y # the image shows its licence
          cp -R image/Slicer.app slicer/
      - name: Install Slicer
        if: runner.os == 'Windows'
        shell: pwsh
        run: Start-Process -Wait "$env:RUNNER_TEMP\slicer.exe" "/S /D=$env:RUNNER_TEMP\slicer"
      - name: Install software OpenGL, since the runner has no graphics card
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v3

      - name: Test the checkout, then the archive
        env:
          SLICER: ${{ runner.temp }}/slicer/${{ matrix.executable }}
        run: |
          python -m Testing.Application.run
          python -m Testing.Application.run --archive "$(python -m Resources.Packaging.archive)"
