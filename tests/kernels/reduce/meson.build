suites += {
  'reduce': {
    'sources': files('measures_test.cpp', 'reference.cpp', 'statistics_test.cpp'),
    'dependencies': dependency('openmp', language: 'cpp'),
  },
}
