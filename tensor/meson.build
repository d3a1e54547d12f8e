configure_file(
  output: 'config.hpp',
  configuration: {'CUDATENSOR_WITH_CUDA': with_cuda.to_int()},
  install_dir: get_option('includedir') / 'cudatensor/tensor',
)

tensor_sources = files(
  'allocation.cpp',
  'copy.cpp',
  'device.cpp',
  'dtype.cpp',
  gmock_dep.found() ? '../tests/support/faults.cpp' : 'faults_absent.cpp',
  'files.cpp',
  'input_file.cpp',
  'npy.cpp',
  'npy_reader.cpp',
  'output_file.cpp',
  'pool.cpp',
  'runtime_cpu.cpp',
  'stream.cpp',
  'trace.cpp',
)
if with_cuda
  tensor_sources += compile_cuda.process('copy_cuda.cu', 'graph_cuda.cu', 'runtime_cuda.cu')
endif
