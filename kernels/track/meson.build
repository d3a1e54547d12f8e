kernels += {'track': {'host': files('assignment.cpp', 'tracker.cpp', 'zones.cpp')}}
