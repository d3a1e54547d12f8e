kernels += {
  'reduce': {
    'host': files(
      'arguments.cpp',
      'coverage.cpp',
      'cpu.cpp',
      'histogram.cpp',
      'histogram_cpu.cpp',
      'measures.cpp',
      'measures_cpu.cpp',
      'statistics.cpp',
    ),
    'cuda': files('cuda.cu', 'histogram_cuda.cu', 'measures_cuda.cu'),
  },
}
