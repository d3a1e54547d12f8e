kernels += {
  'resize': {
    'host': files(
      'cpu.cpp',
      'cpu_filter.cpp',
      'cpu_store.cpp',
      'picture.cpp',
      'placement.cpp',
      'plan.cpp',
      'resize.cpp',
      'unpack.cpp',
    ),
    'cuda': files('cuda.cu', 'cuda_products.cu', 'unpack_cuda.cu'),
  },
}
