# Each reply checks what the tools really returned before it is played.
- text: I'll look at what is here, and search the logs for errors.
  delay: 300ms
  calls:
    - {tool: list_files}
    - {tool: search_files, args: {pattern: ERROR, path: logs}}

- expect: 'logs/export.log:4:'
  text: The export stopped at one invoice. I'll read the log and that row.
  delay: 300ms
  calls:
    - {tool: read_file, args: {path: logs/export.log}}
    - {tool: read_file, args: {path: data/invoices.csv}}

- expect: '1043,2026-03-02,"1.250,00",EUR'
  delay: 600ms
  text: >-
    Invoice 1043 (data/invoices.csv, line 4) has its amount written as "1.250,00", and
    the exporter only reads amounts such as 1250.00. It rolled back, so nothing was
    sent. Correct that row and run the export again.
