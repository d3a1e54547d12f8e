suites += {
  'reduce': {
    'sources': files('reference.cpp', 'statistics_test.cpp'),
    'dependencies': dependency('openmp', language: 'cpp'),
  },
}
