suites += {'linalg': {'sources': files('gallery_test.cpp', 'linalg_test.cpp'), 'dependencies': [openmp_dep]}}
