models:
  scripted: script/replies.yaml   # plays answers from that file

agents:
  fixer:
    model: scripted
    instructions: You fix bugs with the smallest change that works.
    tools: [list_files, read_file, edit_file]
    writes: ["src/**"]            # it cannot touch the tests
    check: sh test.sh             # nothing lands until this passes
