# suites += {'sort': {'sources': files('sort_test.cpp')}}
