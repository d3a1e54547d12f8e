project('cudatensor', 'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['buildtype=release', 'cpp_std=c++20', 'warning_level=2'],
)

cpp = meson.get_compiler('cpp')
pkgconfig = import('pkgconfig')
root_include = include_directories('.')
# tensor/ and kernels/ also pass through nvcc, which is only dependable on C++17.
cpp17 = ['cpp_std=c++17']
# The default above does not hold in a subproject.
cpp20 = ['cpp_std=c++20']

# Partial designated initialisers are how options are passed.
add_project_arguments('-Wno-missing-field-initializers', language: 'cpp')
# A library calls its own functions directly.
add_project_arguments('-fno-semantic-interposition', language: 'cpp')
add_project_link_arguments('-Wl,-Bsymbolic-functions', language: 'cpp')

gmock_dep = dependency('gmock', required: get_option('tests'))

subdir('tools/cuda')
subdir('tools/packages')
subdir('tools/onnxruntime')
subdir('tensor')
subdir('kernels')

libcudatensor = shared_library('cudatensor',
  tensor_sources,
  include_directories: root_include,
  dependencies: [cudart_dep, dependency('threads'), kernels_deps],
  link_whole: kernel_archives,
  override_options: cpp17,
  soversion: 0,
  install: true,
)
cudatensor_dep = declare_dependency(link_with: libcudatensor, include_directories: root_include)
meson.override_dependency('cudatensor', cudatensor_dep)

headers = run_command('find', 'tensor', 'kernels', '-name', '*.hpp', '-o', '-name', '*.cuh', check: true)
install_headers(headers.stdout().split(), subdir: 'cudatensor', preserve_path: true)
pkgconfig.generate(libcudatensor,
  description: 'Tensors, streams and kernels for CUDA and the CPU',
  subdirs: 'cudatensor',
)

subdir('gst', if_found: dependency('gstreamer-1.0', version: '>= 1.22', required: get_option('gstreamer')))
subdir('tests', if_found: gmock_dep)
if is_variable('test_deps')
  subdir('examples')
endif
subdir('bench', if_found: dependency('benchmark', required: get_option('benchmarks')))

summary('Backends', with_cuda ? 'CUDA and CPU' : 'CPU only')
