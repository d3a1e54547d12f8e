assert(with_cuda, 'The benchmarks need the CUDA backend')

# One source for each family of rows, and the libraries of its peers.
bench_host_sources = files('harness.cpp')
bench_cuda_sources = files('read.cu', 'sort.cu', 'statistics.cu')
bench_deps = [cudatensor_dep, cudart_dep, dependency('benchmark')]

executable('kernel_bench', bench_host_sources, compile_cuda.process(bench_cuda_sources),
  dependencies: bench_deps,
)
