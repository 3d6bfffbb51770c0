# Compares each pull request with its merge base, by the command in hotdiff.toml.
# The job fails on a regression, and also if hotdiff cannot tell.
name: hotdiff
on: pull_request
permissions:
  contents: read
jobs:
  performance:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
      - name: Install hotdiff
        env:
          HOTDIFF_GIT: ${{ vars.HOTDIFF_GIT }}
        run: |
          command -v hotdiff || (cd / && cargo install --locked --no-default-features --git "${HOTDIFF_GIT:?set it to the URL of the hotdiff repository}" hotdiff)
      - name: Install the dependencies and the profiler
        run: |
          ENTER_PROJECT
          PREPARE
      - name: Fetch the history
        env:
          BASE_BRANCH: ${{ github.base_ref }}
        run: |
          if [ "$(git rev-parse --is-shallow-repository)" = true ]; then git fetch --no-tags --unshallow origin; fi
          git fetch --no-tags origin "+refs/heads/$BASE_BRANCH:refs/hotdiff/base"
      - name: Compare with the merge base
        run: |
          ENTER_PROJECT
          hotdiff run --base "$(git merge-base refs/hotdiff/base HEAD)" --head HEAD --verify --model none --format markdown >> "$GITHUB_STEP_SUMMARY"
