# These two share only number formatting with the server that they measure.
load_common = files('load/ring.c', '../core/base/number.c')
load_libraries = [dependency('liburing'), cc.find_library('m')]

executable('gyre-load', load_common,
  files('load/load.c', 'load/options.c', 'load/placeholder.c', 'load/replies.c', 'load/template.c',
        'load/tls.c', 'load/workload.c'),
  include_directories: root, dependencies: [load_libraries, dependency('openssl')])
executable('gyre-null', load_common, files('load/null_server.c'),
  include_directories: root, dependencies: load_libraries)

subdir('micro')
