if with_cuda
  cpp.has_header('cublas_v2.h', dependencies: cuda_headers_dep, required: true)
endif

kernels += {
  'linalg': {
    'host': files('gallery.cpp', 'matmul.cpp', 'product_cpu.cpp', 'transpose.cpp'),
    'cuda': files('product_cuda.cu', 'transpose_cuda.cu'),
    'portable': files('items.cpp', 'scores.cpp'),
  },
}
