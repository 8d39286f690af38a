# yaml-language-server: $schema=agentos.schema.json
#
# This file's folder is the workspace. ${NAME} reads the environment and a .env beside it.
# `agentos check` validates it.

models:
  main: openai/gpt-4o                # or anthropic/…, gemini/…, ollama/…: see `agentos models`
  # local:                           # any OpenAI-compatible server
  #   provider: openai
  #   model: qwen3
  #   base_url: http://127.0.0.1:8080/v1
  #   price: {input: 0, output: 0}   # USD per million tokens

tools:
  # deploy:
  #   description: Ship a build to production.
  #   command: [./deploy.sh]         # arguments as JSON on stdin, result on stdout
  #   input: {type: object, properties: {version: {type: string}}, required: [version]}
  #   effect: critical               # read | idempotent | critical: waits for a person, never repeats
  #   probe: [./was-deployed.sh]     # after a crash: exit 0 if it happened, 1 if it did not
  #   env: {TOKEN: "${DEPLOY_TOKEN}"}

agents:
  assistant:
    model: main
    instructions: You answer questions about the files in this folder. Read before you answer.
    tools: [read_file, list_files, search_files, ask_user]
    budget: {steps: 50}

policy:                              # first match wins; no match: the effect's default
  # - {when: 'tool.name == "deploy" && args.version.endsWith("-rc")', then: allow}
