cmocka = dependency('cmocka')
foreach name : [
  'bitmap',
  'bloom',
  'suggestions',
  'cluster',
  'config',
  'declarations',
  'dict',
  'words',
  'due_index',
  'glob',
  'hll',
  'id_tree',
  'lcs',
  'real',
  'stream',
  'list',
  'memory',
  'packed',
  'popularity',
  'radix_sort',
  'hash',
  'rdb_capture',
  'rdb_file',
  'set',
  'sample',
  'zset',
]
  test(name, executable(name + '_test', name + '_test.c', dependencies: [engine, cmocka]), timeout: 300)
endforeach

test('compress', executable('compress_test', 'compress_test.c', dependencies: [engine, cmocka, dependency('liblzf')]))
