sources = files(
  'analyzers_test.cpp',
  'batch_test.cpp',
  'completion_test.cpp',
  'formats_test.cpp',
  'lifecycle_test.cpp',
  'memory_test.cpp',
  'resize_output_test.cpp',
  'resize_test.cpp',
  'sink_safety_test.cpp',
  'sink_test.cpp',
)
tsan_sources = get_option('b_sanitize') == 'thread' ? files('tsan_glib.cpp') : []
pipeline_deps = [core_dep, dependency('gstreamer-app-1.0', include_type: 'system')]
pipeline_dep = declare_dependency(
  link_whole: static_library('test-pipeline', 'pipeline.cpp',
    tsan_sources,
    dependencies: [test_deps, pipeline_deps, dependency('dl')],
    override_options: test_options,
  ),
  dependencies: pipeline_deps,
)
dependencies = [pipeline_dep]

if with_cuda
  sources += files('upstream_cuda_test.cpp')
  dependencies += gst_cuda_dep
  cupti = cpp.find_library('cupti', dirs: cuda_library_dirs, required: false)
  if cupti.found()
    sources += files('steady_state_test.cpp')
    dependencies += cupti
  endif
endif

suites += {'gst': {'sources': sources, 'dependencies': dependencies}}
suites += {
  'live': {
    'sources': files('live_test.cpp'),
    'dependencies': [pipeline_dep, dependency('gstreamer-check-1.0', include_type: 'system')],
  },
}
suites += {
  'routing': {
    'sources': files('events_test.cpp', 'gate_test.cpp', 'unbatch_test.cpp'),
    'dependencies': [pipeline_dep],
  },
}
suites += {
  'inputs': {
    'sources': files('bad_input_test.cpp', 'disturbance_test.cpp', 'limits_test.cpp', 'settings_test.cpp', 'silence_test.cpp'),
    'dependencies': [pipeline_dep],
  },
}
suites += {'faults': {'sources': files('faults_test.cpp'), 'dependencies': [pipeline_dep]}}
suites += {'match': {'sources': files('match_test.cpp'), 'dependencies': [pipeline_dep]}}
suites += {'measures': {'sources': files('measures_test.cpp'), 'dependencies': [pipeline_dep]}}

helpers += {'element_reference': {'sources': files('../../tools/element_reference.cpp'), 'dependencies': gst_deps}}

subdir('api')
subdir('batch')
subdir('objects')
subdir('urisrc')
