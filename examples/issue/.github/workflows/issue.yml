name: Issue to branch
on:
  issues:
    types: [labeled] # only those who may label an issue can start a run
permissions:
  contents: write
concurrency: issue-${{ github.event.issue.number }}

jobs:
  fix:
    if: github.event.label.name == 'agent'
    runs-on: [self-hosted, linux] # with agentos, bubblewrap and gh; its state folder outlasts the job
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false # the agents' commands can read the repository's git config
      - run: ./fix-issue.sh
        env:
          NUMBER: ${{ github.event.issue.number }}
          TITLE: ${{ github.event.issue.title }}
          BODY: ${{ github.event.issue.body }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          # For the push. No command of an agent's gets these.
          GH_TOKEN: ${{ github.token }}
          GIT_CONFIG_COUNT: 1
          GIT_CONFIG_KEY_0: credential.helper
          GIT_CONFIG_VALUE_0: "!gh auth git-credential"
