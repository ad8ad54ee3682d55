# Built only on request, by tests/fuzz/run.
if cc.get_id() == 'clang'
  foreach name : [
    'request',
    'config',
    'rdb',
    'log',
    'query',
  ]
    executable(name + '_fuzz', name + '_fuzz.c', dependencies: engine, link_args: '-fsanitize=fuzzer',
               build_by_default: false)
  endforeach
endif
