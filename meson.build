project('gyre', 'c', 'cpp',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu17', 'cpp_std=c++17', 'warning_level=2', 'optimization=3', 'debug=true',
                    'b_lto=true', 'b_lto_threads=4', 'b_staticpic=false'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DGYRE_VERSION="@0@"'.format(meson.project_version()),
                      '-fno-plt', language: ['c', 'cpp'])
# Without a PLT nothing is bound lazily anyway, and this lets the loader make the table read-only.
add_project_link_arguments('-Wl,-z,relro,-z,now', language: ['c', 'cpp'])
# A fused multiply-add rounds once, so scores and distances would differ from Redis's in the last bit.
add_project_arguments('-ffp-contract=off', language: ['c', 'cpp'])
# Pairs of fields become vector stores, which the next load of one field must wait for (bench/run: GET and SET).
add_project_arguments('-fno-tree-slp-vectorize', language: 'c')
add_project_arguments('-Wshadow', '-Wvla', '-Wno-missing-field-initializers', language: 'c')
# Clang takes a long text in a table for a missing comma.
add_project_arguments(cc.get_supported_arguments('-Wno-string-concatenation'), language: 'c')
if host_machine.cpu_family() == 'x86_64'
  # Haswell. Anything wider is chosen at run time.
  add_project_arguments('-march=x86-64-v3', language: ['c', 'cpp'])
endif

# Sanitizers see only the C library's allocator.
sanitized = get_option('b_sanitize') != 'none'
if sanitized
  add_project_arguments('-DGYRE_SYSTEM_MALLOC', language: ['c', 'cpp'])
endif

meson.get_compiler('cpp').has_header('fast_float/fast_float.h', required: true)

root = include_directories('.')
libraries = [
  dependency('threads'),
  dependency('liburing', version: '>=2.3'),
  dependency('numa'),
  dependency('libcrypto'),
  dependency('libssl', version: '>=3.0'),
  dependency('libmicrohttpd', version: '>=0.9.73'),
  dependency('jansson', version: '>=2.11'),
  # Its headers only: net/cluster/libcurl.c loads it when it is needed.
  dependency('libcurl', version: '>=7.68').partial_dependency(compile_args: true),
  dependency('libxxhash'),
  dependency('liblzf'),
  dependency('libisal'),
  dependency('libutf8proc'),
  cc.find_library('stemmer', has_headers: 'libstemmer.h'),
  dependency('luajit', include_type: 'system'),
  dependency('nlohmann_json'),
  sanitized ? [] : cc.find_library('mimalloc'),
  cc.find_library('m'),
]

sources = []
subdir('core')
subdir('store')
subdir('net')
subdir('tuning')

library = static_library('gyre', sources, include_directories: root, dependencies: libraries)
# Linked whole: commands and settings register themselves, and nothing else names them.
engine = declare_dependency(
  link_whole: library,
  include_directories: root,
  dependencies: libraries)

server = executable('gyre-server', 'net/main.c', dependencies: engine, export_dynamic: true, install: true)
executable('gyre-tune', tune_sources, link_with: library, include_directories: root, dependencies: libraries,
           install: true)
executable('gyre-cluster', cluster_tool_sources, link_with: library, include_directories: root,
           dependencies: libraries, install: true)
subdir('packaging')

if get_option('tests')
  subdir('tests/unit')
  subdir('tests/fuzz')
  subdir('bench')
endif

# The tests build these themselves. They are named here so that clang-tidy knows how to read them.
static_library('preloaded', 'tests/blackbox/stepped_clock.c', 'tests/persistence/faulty_disk.c',
               'tests/support/frozen_clock.c', build_by_default: false)
