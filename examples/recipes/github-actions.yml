# Copy this to .github/workflows/, and set the repository variable MEMNINJA to a git+https URL or a wheel of memninja.
name: wheel
on: [push]

jobs:
  wheel:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$SOURCE"
        env:
          SOURCE: ${{ vars.MEMNINJA }}

      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/memninja/profiles.db
          key: memninja-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: memninja-
      - run: memninja-run pip wheel --no-deps .
      # The plain cache action saves only after a success, and a failed build has learnt something too.
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: ~/.cache/memninja/profiles.db
          key: memninja-${{ github.run_id }}-${{ github.run_attempt }}
