# agentos run review "a slogan for tea"
agents:
  writer: {model: script/writer.yaml, instructions: You write slogans.}
  critic:
    model: script/critic.yaml
    instructions: You accept only a slogan of four words or fewer.
    output: {type: object, properties: {ok: {type: boolean}, why: {type: string}}, required: [ok]}

workflows:
  review:
    output: "{{ steps.write.output }}"
    steps:
      write: {agent: writer}
      judge: {agent: critic, needs: [write], prompt: "{{ steps.write.output }}", repeat: {from: write, until: output.ok, max: 3}}
