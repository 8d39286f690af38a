# agentos run dag "what went wrong last night?"
agents:
  triager:
    model: script/triager.yaml
    instructions: You rate incidents.
    output: {type: object, properties: {severity: {enum: [low, high]}}, required: [severity]}
  engineer: {model: script/engineer.yaml, instructions: You find causes.}
  writer: {model: script/writer.yaml, instructions: You write for people in a hurry.}

workflows:
  dag:
    steps:
      log: {tool: read_file, args: {path: incident.txt}}
      triage: {agent: triager, needs: [log], prompt: "{{ steps.log.output }}"}
      cause: {agent: engineer, needs: [log], prompt: "{{ input }} {{ steps.log.output }}"}
      apology: {agent: writer, needs: [triage], when: 'steps.triage.output.severity == "high"', prompt: Apologise to our customers.}
      report: {agent: writer, needs: [triage, cause], prompt: "Report a {{ steps.triage.output.severity }} incident: {{ steps.cause.output }}"}
