# suites += {'resize': {'sources': files('resize_test.cpp')}}
