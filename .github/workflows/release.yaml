name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: Check that the tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(python3 -c 'import kubectl_explain_sched as p; print(p.__version__)')"

  test:
    needs: version
    uses: ./.github/workflows/ci.yaml

  archive:
    needs: version
    strategy:
      matrix:
        # An archive needs the C library or the macOS that it was built on, or a newer one.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make dist
      - name: Run it through one link, as krew installs it
        run: |
          mkdir "$RUNNER_TEMP/store"
          tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP/store"
          rm -r build
          cd "$RUNNER_TEMP"
          ln -s store/kubectl-explain_scheduling .
          ./kubectl-explain_scheduling --demo -A | grep Fragmentation
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.runner }}
          path: dist/*.tar.gz
          if-no-files-found: error

  image:
    needs: [test, archive]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Build and push the agent's image
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}/agent:${GITHUB_REF_NAME#v}"
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$image" --push .

  publish:
    needs: image
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make wheel
      - uses: actions/download-artifact@v5
        with:
          pattern: archive-*
          path: dist
          merge-multiple: true
      - name: Write the krew manifest for all four archives
        run: |
          home="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          make manifest HOMEPAGE="$home" DOWNLOAD_BASE="$home/releases/download/$GITHUB_REF_NAME"
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/* krew-manifest.yaml
        env:
          GH_TOKEN: ${{ github.token }}
