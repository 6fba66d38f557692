# Copy this to .github/workflows/belay.yaml. It needs a committed belay.yaml, and two secrets.
name: belay

on:
  schedule:
    - cron: "*/15 * * * *"
  issues:
    types: [labeled]
  workflow_dispatch:

# A second round must not start before the first has saved its state.
concurrency: belay-watch

permissions:
  contents: read

jobs:
  watch:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          # What is pushed with the workflow's own token starts no checks.
          token: ${{ secrets.BELAY_TOKEN }}
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - name: Install belay and the agent
        run: |
          go install github.com/belay-run/belay/cmd/belay@latest
          npm install -g @anthropic-ai/claude-code
          git config --global user.name belay
          git config --global user.email belay@example.invalid
      - uses: actions/cache/restore@v4
        with:
          path: |
            .belay
            .git/belay/approvals.jsonl
          key: belay-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: belay-
      - name: Do what is due
        env:
          GH_TOKEN: ${{ secrets.BELAY_TOKEN }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          if [ -e .belay/branches.bundle ]; then git fetch .belay/branches.bundle 'refs/heads/belay/*:refs/heads/belay/*'; fi
          belay trust
          belay watch --once --cost-limit 10
      - name: Keep what is not pushed
        if: always()
        run: |
          rm -f .belay/branches.bundle
          if [ -n "$(git rev-list -1 --branches='belay/*' --not --remotes)" ]; then
            git bundle create .belay/branches.bundle --branches='belay/*' --not --remotes
          fi
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: |
            .belay
            .git/belay/approvals.jsonl
          key: belay-${{ github.run_id }}-${{ github.run_attempt }}
