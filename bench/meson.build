assert(with_cuda, 'The benchmarks need the CUDA backend')

# One source for each family of rows, and the libraries of its peers.
bench_host_sources = files(
  'harness.cpp',
  'measures.cpp',
  'resize.cpp',
  'resize_npp.cpp',
  '../tests/kernels/reduce/reference.cpp',
  '../tests/support/resize_reference.cpp',
)
bench_cuda_sources = files('read.cu', 'sort.cu', 'statistics.cu')
bench_deps = [cudatensor_dep, cudart_dep, dependency('benchmark')]

with_npp = cpp.has_header('npp.h', dependencies: cuda_headers_dep)
foreach name : with_npp ? ['nppc', 'nppial', 'nppicc', 'nppidei', 'nppig'] : []
  bench_deps += cpp.find_library(name, dirs: cuda_library_dirs)
endforeach

executable('kernel_bench', bench_host_sources, compile_cuda.process(bench_cuda_sources),
  cpp_args: '-DCUDATENSOR_WITH_NPP=@0@'.format(with_npp.to_int()),
  dependencies: bench_deps,
)

if is_variable('plugin')
  executable('live_bench', 'live.cpp',
    dependencies: [gstcudatensor_dep, dependency('gstreamer-app-1.0', include_type: 'system')],
  )
endif
