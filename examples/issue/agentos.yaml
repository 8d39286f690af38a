models:
  smart: anthropic/claude-sonnet-4-6

agents:
  coder:
    model: smart
    instructions: You fix the bug that an issue reports, with a test that fails without the fix. Then say what you changed.
    tools: [read_file, list_files, search_files, write_file, edit_file, shell]
    shell: {allow: [python3 -m unittest, git diff, git log]}
    check: &tests python3 -m unittest
  reviewer:
    model: smart
    instructions: You review a change. `git diff HEAD` shows it, and `git status` its new files. Accept it only if it fixes the issue, has a test and does nothing else.
    tools: [read_file, search_files, shell]
    shell: {allow: [git diff, git status]}
    writes: []
    output: {type: object, properties: {ok: {type: boolean}, why: {type: string}}, required: [ok, why]}

workflows:
  fix:
    check: *tests
    budget: {usd: 5}
    output: "{{ steps.code.output }}\n\nReview: {{ steps.review.output.why }}"
    steps:
      code: {agent: coder}
      review: {agent: reviewer, needs: [code], repeat: {from: code, until: output.ok, max: 3}}

# Whoever wrote the issue may have steered the coder, so what CI runs changes only with a person's consent.
core: [.github, fix-issue.sh]
