suites += {
  'sort': {'sources': files('examples_test.cpp', 'reference.cpp', 'shapes_test.cpp')},
}
