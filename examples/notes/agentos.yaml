models:
  local:
    provider: openai # any server that speaks chat completions: llama.cpp, vLLM, LM Studio
    model: qwen3
    base_url: ${LOCAL_URL:-http://127.0.0.1:8080/v1}
    api_key: ${LOCAL_KEY:-}
    context_window: 8192 # as the server was started
    price: {input: 0, output: 0}
    concurrency: 1

memory: {store: folder, at: memory}

tools:
  files:
    mcp: {command: mcp-server-filesystem, args: [memory/default/shared]}
    untrusted: false # the notes are your own

agents:
  librarian:
    model: local
    instructions: You answer from the notes, and cite them.
    tools: [recall, remember]
    grounding: required
  digester:
    model: local
    instructions: You read the notes, and write what is still to be done to digest.md.
    tools: [files]

policy:
  - {when: 'tool.name == "files__write_file" && paths == ["digest.md"]', then: allow}
  - {when: 'tool.name.startsWith("files__") && tool.effect != "read"', then: deny} # at night nobody would answer

schedules:
  nightly: {cron: "${DIGEST_CRON:-0 2 * * *}", timezone: Europe/Paris, run: digester, prompt: Write the digest.}
