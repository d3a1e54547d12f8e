kernels_deps = [
  dependency('libhwy', version: '>= 1.0.3', include_type: 'system'),
  dependency('libhwy-contrib', include_type: 'system'),
  dependency('openmp', language: 'cpp'),
]

# Each folder adds its host and CUDA sources under its own name.
kernels = {}
subdir('reduce')
subdir('resize')
subdir('sort')

kernel_archives = []
foreach name, sources : kernels
  kernel_archives += static_library(name,
    sources['host'],
    with_cuda ? compile_cuda.process(sources['cuda']) : [],
    include_directories: root_include,
    dependencies: kernels_deps,
    # Neither changes a result; without them GCC does not vectorise a clamp or a rounding.
    cpp_args: ['-fno-trapping-math', '-fno-math-errno'],
    override_options: cpp17,
  )
endforeach
