suites += {
  'tensor': {
    'sources': files(
      'files_test.cpp',
      'half_test.cpp',
      'memory_test.cpp',
      'spaces_test.cpp',
      'vector_test.cpp',
      'view_test.cpp',
    ),
    'portable': files('expression_test.cpp'),
    'dependencies': [openmp_dep],
  },
}
