tools:
  refund:
    description: Pay part or all of an order back to its customer.
    command: [python3, payments.py, refund]
    probe: [python3, payments.py, probe]
    effect: critical
    input: {type: object, properties: {usd: {type: number, exclusiveMinimum: 0}}, required: [usd]}
    bind: {shop: "{{ tenant }}", order: "{{ vars.order }}"} # the model can choose neither

agents:
  support:
    model: openai/gpt-4o
    instructions: You handle requests for refunds. Say what was paid, and what was not.
    tools: [refund]

policy:
  # total() starts afresh with each turn of a conversation, so only the first turn may pay by itself.
  - {when: 'tool.name == "refund" && !follow_up && total("refund", "usd") + args.usd <= 50', then: allow}
  - {when: 'tool.name == "refund"', then: ask, role: manager, expires: 72h}

# What each tenant may spend on the model.
tenants:
  north: {budgets: {day: {usd: 20}}}
  south: {budgets: {day: {usd: 5}}}
  "*": {budgets: {total: {usd: 0.001}}} # any other: too little for one call
