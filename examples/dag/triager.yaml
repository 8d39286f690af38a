- expect: backup failed
  text: '{"severity": "low"}'
