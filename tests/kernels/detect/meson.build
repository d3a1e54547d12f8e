suites += {'detect': {'sources': files('detect_test.cpp')}}
