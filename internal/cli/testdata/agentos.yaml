models:
  main: {provider: openai, model: small, price: {input: 10, cached_input: 5, output: 20}}
  strong: openai/large

tools:
  note: {command: [sh, effect.sh], effect: idempotent}
  deploy:
    command: [sh, effect.sh]
    input: {type: object, properties: {version: {type: string}}}
  probed:
    command: [sh, effect.sh]
    probe: [sh, -c, 'grep -qsx "$AGENTOS_IDEMPOTENCY_KEY" effects || exit 1']

agents:
  ops:
    model: main
    instructions: You ship builds.
    tools: [note, deploy, probed, read_file, ask_user]
    retries: 1
  brief: {model: main, tools: [note], budget: {steps: 1}}
  typed: {model: main, output: {type: object, required: [ok]}}

policy:
  - {when: '"trusted" in vars', then: allow}
  - {when: 'tenant == "banned"', then: deny}
