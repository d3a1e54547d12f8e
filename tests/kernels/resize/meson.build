suites += {
  'resize': {
    'sources': files('cases_test.cpp', 'placement_test.cpp', 'property_test.cpp', 'tone_test.cpp'),
  },
}
