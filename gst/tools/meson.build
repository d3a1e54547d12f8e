# An installed tool finds the libraries and the plugin from its own place, so the prefix can move.
bindir_to_prefix = '.'
foreach folder : get_option('bindir').split('/')
  bindir_to_prefix = bindir_to_prefix / '..'
endforeach
bindir_to_libdir = bindir_to_prefix / get_option('libdir')

executable('cudatensor-resize',
  'chain.cpp',
  'codecs.cpp',
  'command_line.cpp',
  'destination.cpp',
  'inputs.cpp',
  'main.cpp',
  'resizer.cpp',
  'result_paths.cpp',
  'settings.cpp',
  'source.cpp',
  cpp_args: [
    '-DCUDATENSOR_VERSION="@0@"'.format(meson.project_version()),
    '-DCUDATENSOR_PLUGIN_DIR="@0@"'.format(bindir_to_libdir / 'gstreamer-1.0'),
  ],
  dependencies: [
    core_dep,
    dependency('openmp', language: 'cpp'),
  ],
  override_options: cpp20,
  install: true,
  install_rpath: '$ORIGIN' / bindir_to_libdir,
)
