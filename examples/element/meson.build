shared_module('gstgreenness', 'element.cpp',
  with_cuda ? compile_cuda.process('greenness.cpp', extra_args: as_portable) : 'greenness.cpp',
  dependencies: [
    gstcudatensor_dep,
    cudatensor_dep,
    cudart_dep,
    openmp_dep,
    dependency('gstreamer-base-1.0', include_type: 'system'),
  ],
)
