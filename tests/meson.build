test_deps = [
  cudatensor_dep,
  dependency('gmock'),
  dependency('gtest'),
  dependency('nlohmann_json'),
  cpp.find_library('rapidcheck'),
]

test_support_dep = declare_dependency(
  link_whole: static_library('test-support', 'support/backend.cpp', 'support/main.cpp', 'support/resize_reference.cpp',
    with_cuda ? compile_cuda.process('support/delay.cu') : [],
    cpp_args: '-DCUDATENSOR_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
    dependencies: test_deps,
  ),
  dependencies: [test_deps, cudart_dep],
)

# Each suite is one program, from the sources and extra dependencies given here.
suites = {}
subdir('tensor')
subdir('kernels')
if is_variable('plugin')
  subdir('gst')
endif

foreach name, suite : suites
  program = executable(name + '_test', suite['sources'],
    dependencies: [test_support_dep, suite.get('dependencies', [])],
    # Tests spend their time in the library, and compile much faster so.
    override_options: ['optimization=1'],
  )
  test(name, program, protocol: 'gtest', timeout: 600,
    env: suite.get('env', {}),
    depends: suite.get('depends', []),
  )
endforeach
