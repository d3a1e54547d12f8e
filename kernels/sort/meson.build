kernels += {
  'sort': {
    'host': files('cpu.cpp', 'plan.cpp', 'sort.cpp'),
    'cuda': files('block_sort.cu', 'cuda.cu', 'leaders.cu', 'radix_sort.cu', 'runs.cu', 'softmax.cu', 'top_k.cu', 'tournament.cu'),
  },
}
