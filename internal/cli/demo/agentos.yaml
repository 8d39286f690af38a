models:                             # each plays answers from its file
  planner: script/replies/plan.yaml
  sums: script/replies/sums.yaml
  printing: script/replies/printing.yaml
  critic: script/replies/review.yaml

agents:
  planner: {model: planner, tools: [list_files, read_file]}
  sums: {model: sums, tools: [read_file, edit_file], writes: [src/total.sh]}
  printing: {model: printing, tools: [read_file, edit_file], writes: [src/money.sh]}
  critic:
    model: critic
    tools: [read_file]
    output: {type: object, required: [ok, why], properties: {ok: {type: boolean}, why: {type: string}}}

workflows:
  fix:
    steps:
      plan: {agent: planner, prompt: "Find the causes, and change nothing: {{ input }}"}
      sums: {agent: sums, needs: [plan], prompt: "Fix src/total.sh only. {{ steps.plan.output }}"}
      printing: {agent: printing, needs: [plan], prompt: "Fix src/money.sh only. {{ steps.plan.output }}"}
      review:
        agent: critic
        needs: [sums, printing]
        prompt: Are src/total.sh and src/money.sh right now?
        repeat: {from: printing, until: output.ok, max: 3}
    check: sh test.sh               # nothing lands until this passes
    output: "{{ steps.review.output.why }}"
