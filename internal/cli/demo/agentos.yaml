models:
  scripted: script/replies.yaml   # plays answers from that file

agents:
  detective:
    model: scripted
    instructions: You find out why jobs fail. Read the evidence before you answer, and name the file and line.
    tools: [list_files, search_files, read_file]
