tune_sources = files(
  'tool/changes.c',
  'tool/findings.c',
  'tool/host.c',
  'tool/main.c',
  'tool/nic.c',
  'tool/plan.c',
  'tool/storage.c',
  'tool/text.c',
)
