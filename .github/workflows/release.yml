name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  archives:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Check that the tag names this version
        run: |
          version=$(python -c "from ImagePoseLib import __version__; print(__version__)")
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but ImagePoseLib.__version__ is $version."
            exit 1
          fi
      - run: make release
      - uses: actions/upload-artifact@v4
        with:
          name: archives
          path: dist/
          if-no-files-found: error

  tests:
    uses: ./.github/workflows/tests.yml

  publish:
    needs: [archives, tests]
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: archives
          path: dist/
      - name: Publish the archives
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NOTES: >-
            To install in 3D Slicer on Windows, macOS or Linux: download **ImagePose-installer.zip**, unzip it,
            drag `InstallImagePose.py` onto Slicer's window, and answer OK, Yes and Restart.
            [What changed](${{ github.server_url }}/${{ github.repository }}/blob/${{ github.ref_name }}/CHANGELOG.md).
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --title "ImagePose $GITHUB_REF_NAME" --notes "$NOTES"
