# agentos run hierarchy "announce the new release"
agents:
  manager: {model: script/manager.yaml, instructions: You split a job between a researcher and a writer.}
  researcher: {model: script/researcher.yaml, instructions: You find facts.}
  writer: {model: script/writer.yaml, instructions: You write short announcements.}

workflows:
  hierarchy:
    steps:
      # With `review: true`, a person approves the subtasks before they run.
      work: {agent: manager, plans: [researcher, writer]}
