test_deps = [
  cudatensor_dep,
  gmock_dep,
  dependency('gtest'),
  dependency('nlohmann_json'),
  cpp.find_library('rapidcheck'),
]

# Tests spend their time in the library, and compile much faster so. Only those with a naive reference
# gain anything from the optimiser.
test_options = get_option('optimization') == '0' ? [] : ['optimization=1']

test_support_dep = declare_dependency(
  link_whole: static_library('test-support', 'support/backend.cpp', 'support/main.cpp', 'support/resize_reference.cpp',
    with_cuda ? compile_cuda.process('support/delay.cu') : [],
    cpp_args: '-DCUDATENSOR_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
    dependencies: test_deps,
  ),
  dependencies: [test_deps, cudart_dep],
)

# Each suite is one program, which tools/run_tests.py finds by its name, from
# the sources, portable sources and extra dependencies given here.
suites = {}
# Programs that a suite runs, and finds beside itself.
helpers = {}
subdir('tensor')
subdir('kernels')
lower_suites = suites.keys()
if is_variable('plugin')
  subdir('gst')
  if cpp.get_id() == 'clang'
    subdir('fuzz')
  endif
endif

programs = is_variable('plugin') ? [plugin] : []
lower_programs = []
foreach name, suite : suites
  portable = suite.get('portable', [])
  program = executable(name + '_test', suite['sources'],
    with_cuda and portable.length() > 0 ? compile_cuda.process(portable, extra_args: as_portable) : portable,
    dependencies: [test_support_dep, suite.get('dependencies', [])],
    override_options: name in lower_suites ? test_options : ['optimization=0'],
  )
  if name in lower_suites
    lower_programs += program
  else
    programs += program
  endif
endforeach

foreach name, helper : helpers
  programs += executable(name, helper['sources'],
    include_directories: root_include,
    dependencies: helper['dependencies'],
  )
endforeach

# The C++ suites, and what they load and run.
alias_target('suites', lower_programs, programs)
if is_variable('plugin')
  alias_target('gst_suites', programs)
endif
