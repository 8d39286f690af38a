# agentos run parallel "move the shop to a new database"
agents:
  analyst: {model: script/analyst.yaml, instructions: You judge a proposal from one angle.}
  lead: {model: script/lead.yaml, instructions: You weigh findings and decide.}

workflows:
  parallel:
    steps:
      study: {agent: analyst, each: '["cost", "risk", "effort"]', prompt: "Judge the {{ item }} of: {{ input }}"}
      decide: {agent: lead, needs: [study], prompt: "Decide, from these findings: {{ steps.study.output }}"}
