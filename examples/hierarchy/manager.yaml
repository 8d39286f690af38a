- text: |
    {"subtasks": [
      {"name": "facts", "agent": "researcher", "prompt": "Find what the release changes."},
      {"name": "post", "agent": "writer", "prompt": "Announce the release.", "needs": ["facts"], "done": "It is one sentence."}
    ]}
