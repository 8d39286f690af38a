tools:
  refund: {command: [sh, -c, 'cat >> effects; echo >> effects']}
core: [price.txt]
agents:
  clerk: {model: script/replies.yaml, instructions: You refund., tools: [refund]}
  coder: {model: script/replies.yaml, instructions: You edit., tools: [write_file]}
  keeper: {model: script/replies.yaml, instructions: You remember., tools: [remember, recall]}
workflows:
  release:
    steps:
      draft: {agent: coder, prompt: Write the notes.}
      agree: {sign_off: "Ship it?", needs: [draft]}
