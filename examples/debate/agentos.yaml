# agentos run debate "we should keep all our code in one repository"
agents:
  proponent: {model: script/proponent.yaml, instructions: You argue for the motion.}
  opponent: {model: script/opponent.yaml, instructions: You argue against the motion.}
  judge: {model: script/judge.yaml, instructions: You say which side won.}

workflows:
  debate:
    steps:
      pro: {agent: proponent, prompt: "Round {{ round }}. The motion: {{ input }}"}
      con: {agent: opponent, needs: [pro], prompt: "Rebut this: {{ steps.pro.output }}", repeat: {from: pro, max: 2}}
      verdict: {agent: judge, needs: [con], prompt: "For: {{ steps.pro.output }} Against: {{ steps.con.output }}"}
