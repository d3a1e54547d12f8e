suites += {'track': {'sources': files('track_test.cpp')}}
