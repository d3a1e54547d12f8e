suites += {
  'tensor': {'sources': files('half_test.cpp', 'memory_test.cpp', 'view_test.cpp')},
}
