suites += {'draw': {'sources': files('draw_test.cpp')}}
