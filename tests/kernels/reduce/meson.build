# suites += {'reduce': {'sources': files('reduce_test.cpp')}}
