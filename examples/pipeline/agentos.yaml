# agentos run pipeline "why tea goes bitter"
agents:
  researcher: {model: script/researcher.yaml, instructions: You list the facts that matter.}
  writer: {model: script/writer.yaml, instructions: You turn facts into advice.}
  editor: {model: script/editor.yaml, instructions: You cut every needless word.}

workflows:
  pipeline:
    steps:
      research: {agent: researcher, prompt: "Find the facts on: {{ input }}"}
      draft: {agent: writer, needs: [research], prompt: "Write from these facts: {{ steps.research.output }}"}
      edit: {agent: editor, needs: [draft], prompt: "Shorten this: {{ steps.draft.output }}"}
