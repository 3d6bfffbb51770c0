# Compares each merge request with its merge base, by the command in hotdiff.toml.
# The job fails on a regression, and also if hotdiff cannot tell.
# It runs in your default image, which needs cargo unless it has hotdiff.
hotdiff:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - |
      command -v hotdiff || (cd / && cargo install --locked --no-default-features --git "${HOTDIFF_GIT:?set it to the URL of the hotdiff repository}" hotdiff)
      ENTER_PROJECT
      PREPARE
      if [ "$(git rev-parse --is-shallow-repository)" = true ]; then git fetch --no-tags --unshallow origin; fi
      status=0
      hotdiff run --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --head "${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-HEAD}" --verify --model none --format markdown > "$CI_PROJECT_DIR/hotdiff.md" || status=$?
      cat "$CI_PROJECT_DIR/hotdiff.md"
      exit "$status"
  artifacts:
    when: always
    expose_as: hotdiff report
    paths: [hotdiff.md]
