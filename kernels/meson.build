openmp_dep = dependency('openmp', language: 'cpp')
kernels_deps = [
  dependency('libhwy', version: '>= 1.0.3', include_type: 'system'),
  dependency('libhwy-contrib', include_type: 'system'),
  dependency('eigen3', version: '>= 3.3', include_type: 'system'),
  openmp_dep,
]

# Each folder adds its host, CUDA and portable sources under its own name.
kernels = {}
subdir('detect')
subdir('draw')
subdir('linalg')
subdir('reduce')
subdir('resize')
subdir('sort')
subdir('track')

kernel_archives = []
foreach name, sources : kernels
  portable = sources.get('portable', [])
  kernel_archives += static_library(name,
    sources['host'],
    with_cuda and 'cuda' in sources ? compile_cuda.process(sources['cuda']) : [],
    with_cuda and portable.length() > 0 ? compile_cuda.process(portable, extra_args: as_portable) : portable,
    include_directories: root_include,
    dependencies: kernels_deps,
    # Neither changes a result; without them GCC does not vectorise a clamp or a rounding.
    cpp_args: ['-fno-trapping-math', '-fno-math-errno'],
    # Highway compiles a source once for each instruction set, by including it again.
    override_options: cpp17 + ['unity=off'],
  )
endforeach
