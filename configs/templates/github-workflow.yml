# A gate for a compressor. Copy it to .github/workflows/, and set the repository variable PRESSGAUGE_GIT to the URL from
# which you cloned pressgauge. `pressgauge init gate.toml` starts the configuration: name your spec in it, and give
# json-lookup a limit of 750. The first run takes hours. Later ones ask the model only about prompts that changed.
name: pressgauge
on: [push, pull_request]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      PRESSGAUGE_CACHE: ${{ github.workspace }}/.pressgauge-cache
      PRESSGAUGE_GIT: ${{ vars.PRESSGAUGE_GIT }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: ${{ env.PRESSGAUGE_CACHE }}
          key: pressgauge-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: pressgauge-
      - run: cargo install --locked --git "$PRESSGAUGE_GIT" --root "$PRESSGAUGE_CACHE/program"
      - name: Answers are preserved, and at least 30% is saved
        timeout-minutes: 330
        run: |
          "$PRESSGAUGE_CACHE/program/bin/pressgauge" eval gate.toml --out run --require preserved --min-compression 0.3
      # Also after a failure, so that no answer is paid for twice.
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: ${{ env.PRESSGAUGE_CACHE }}
          key: pressgauge-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: pressgauge
          path: |
            run/report.html
            run/junit.xml
