kernels += {'detect': {'host': files('cpu.cpp', 'detect.cpp'), 'cuda': files('cuda.cu')}}
