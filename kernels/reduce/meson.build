kernels += {'reduce': {'host': files('cpu.cpp', 'statistics.cpp'), 'cuda': files('cuda.cu')}}
